package api

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"samovar/internal/attachment"
	"samovar/internal/session"
	"samovar/internal/text"
	"samovar/internal/thread"
)

const imageIndexFile = "index.json"

// ImagesResult is what gitea_fetch_issue_images returns.
type ImagesResult struct {
	Images  []Image        `json:"images"`
	Skipped []SkippedImage `json:"skipped,omitempty"`
	// Untrusted is set if the images of the opening post are not from an allowed author.
	Untrusted bool `json:"untrusted,omitempty"`
}

// Image is a screenshot in a file.
type Image struct {
	Name string `json:"name"`
	Path string `json:"path"`
	MIME string `json:"mime_type"`
}

// SkippedImage is an image that could not be downloaded or decoded.
type SkippedImage struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

func (t toolHandlers) fetchImages(ctx context.Context, args issueArgs) (any, error) {
	snap, err := t.loadWithAttachments(ctx, ToolImages, args)
	if err != nil {
		return nil, err
	}
	root, err := filepath.Abs(filepath.Join(t.Config.StateDir, "images"))
	if err != nil {
		return nil, err
	}
	// An attachment never changes, so the same posts give the same images.
	posts := attachment.ConvertPosts(thread.ListTrustedPosts(snap))
	images := slices.DeleteFunc(slices.Clone(posts), func(p attachment.Post) bool {
		return len(p.Attachments)+attachment.CountImages([]attachment.Post{p}) == 0
	})
	dir := filepath.Join(root, filepath.FromSlash(strings.ToLower(snap.Repo)), fmt.Sprint(snap.Number),
		fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, images))))
	result, isCached := loadCachedImages(dir)
	if !isCached {
		images, skippedImages, err := attachment.CollectImages(ctx, t.Loader.Implementer.Reader, snap.Repo, posts)
		if err != nil {
			return nil, err
		}
		pruneImages(root, t.Config.Retention.Caches)
		if result, err = saveImages(dir, images, skippedImages); err != nil {
			return nil, err
		}
	}
	result.Untrusted = !thread.IsOpenedByAllowedAuthor(snap)
	return result, nil
}

func loadCachedImages(dir string) (result ImagesResult, ok bool) {
	index, err := os.ReadFile(filepath.Join(dir, imageIndexFile))
	if err != nil || json.Unmarshal(index, &result) != nil {
		return ImagesResult{}, false
	}
	return result, !slices.ContainsFunc(result.Images, func(image Image) bool {
		_, err := os.Stat(image.Path)
		return err != nil
	})
}

// saveImages generates the file names, because an attachment's name is untrusted.
func saveImages(dir string, images []session.Image, skippedImages []attachment.SkippedImage) (ImagesResult, error) {
	result := ImagesResult{Images: []Image{}}
	for _, s := range skippedImages {
		result.Skipped = append(result.Skipped, SkippedImage{text.StripControls(s.Name), s.Reason})
	}
	if len(images) == 0 {
		return result, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return result, err
	}
	for i, image := range images {
		path := filepath.Join(dir, fmt.Sprintf("%d.%s", i+1, strings.TrimPrefix(image.MIME, "image/")))
		if err := writeFileAtomically(path, image.Data); err != nil {
			return result, err
		}
		result.Images = append(result.Images, Image{text.StripControls(image.Name), path, image.MIME})
	}
	index, err := json.Marshal(result)
	if err != nil {
		return result, err
	}
	return result, writeFileAtomically(filepath.Join(dir, imageIndexFile), index)
}

// writeFileAtomically keeps a concurrent call from reading a partial file.
func writeFileAtomically(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "part-")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// pruneImages removes old downloads. A failed removal is retried at the next download.
func pruneImages(root string, maxAge time.Duration) {
	downloads, _ := fs.Glob(os.DirFS(root), "*/*/*/*")
	for _, download := range downloads {
		dir := filepath.Join(root, download)
		if dirInfo, err := os.Stat(dir); err == nil && time.Since(dirInfo.ModTime()) > maxAge {
			_ = os.RemoveAll(dir)
		}
	}
}
