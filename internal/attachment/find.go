package attachment

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"samovar/internal/text"
)

// Post is the body of an issue or of one comment.
type Post struct {
	Body        string
	Attachments []File
}

// File is an attachment that the forge lists for a post.
type File struct {
	UUID, Name string
	Size       int64
}

// candidate is a file or URL in a post that may be an image.
type candidate struct {
	File // without a UUID if it is not on the forge
	// isDeclaredImage is true if the post embeds the file as an image or its name has an image extension. Only such a
	// file is reported when it is skipped.
	isDeclaredImage bool
}

// CountImages returns how many images the posts appear to hold, by their markup and
// file names alone.
func CountImages(posts []Post) int {
	count := 0
	for _, c := range findCandidates(posts) {
		if c.isDeclaredImage {
			count++
		}
	}
	return count
}

// findCandidates returns each candidate once, in reading order.
func findCandidates(posts []Post) (candidates []candidate) {
	filesByUUID := map[string]File{}
	for _, post := range posts {
		for _, file := range post.Attachments {
			filesByUUID[file.UUID] = file
		}
	}
	index := map[string]int{}
	addCandidate := func(key string, file File, isEmbedded bool) {
		if _, isSeen := index[key]; !isSeen {
			index[key] = len(candidates)
			candidates = append(candidates, candidate{file, hasImageExtension(file.Name)})
			candidates[index[key]].Name = truncateName(cmp.Or(file.Name, file.UUID))
		}
		candidates[index[key]].isDeclaredImage = candidates[index[key]].isDeclaredImage || isEmbedded
	}
	for _, post := range posts {
		for _, ref := range text.FindImageRefs(post.Body) {
			id := text.ParseAttachmentID(ref.URL)
			file, ok := filesByUUID[id]
			switch {
			case id == "":
				file = File{Name: getNameFromURL(ref.URL)}
			case !ok && ref.Link:
				file = File{UUID: id, Name: ref.Name}
			case !ok: // The alt text is not used as the name, because it is invisible to a reader.
				file = File{UUID: id}
			}
			addCandidate(cmp.Or(id, ref.URL), file, !ref.Link)
		}
		for _, file := range post.Attachments {
			addCandidate(file.UUID, file, false)
		}
	}
	return candidates
}

func hasImageExtension(name string) bool {
	return slices.Contains(
		[]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".svg", ".heic", ".heif", ".avif"},
		strings.ToLower(path.Ext(name)))
}

// getNameFromURL returns the host and path of address, without a password or a signed query.
func getNameFromURL(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "image"
	}
	return cmp.Or(u.Host+u.EscapedPath(), "image")
}

func truncateName(name string) string {
	const maxNameBytes = 120
	return strings.ReplaceAll(text.TruncateMiddle(name, maxNameBytes), "\n", "")
}
