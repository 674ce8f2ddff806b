package attachment

import "samovar/internal/text"

// ImageName is an image that a post appears to hold.
type ImageName struct {
	Name string `json:"name"`
}

// ListImageNames lists the images that [CountImages] counts.
func ListImageNames(posts []Post) []ImageName {
	names := []ImageName{}
	for _, file := range findCandidates(posts) {
		if file.isDeclaredImage {
			names = append(names, ImageName{text.StripControls(file.Name)})
		}
	}
	return names
}
