package text

import (
	"strings"

	"golang.org/x/net/html"
)

// An ImageRef is an image in a post, or a link to an attachment that may be one.
type ImageRef struct {
	URL string
	// Name is the alt text of an image or the label of a link. Alt text is invisible to a reader, so it must stay out
	// of prompts.
	Name string
	// Link is true for a link, whose target may also be a log or an archive.
	Link bool
}

// FindImageRefs returns the images and links to attachments that a reader of markdown
// sees, in order.
func FindImageRefs(markdown string) []ImageRef {
	root := renderDOM(markdown)
	if root == nil {
		return nil
	}
	var refs []ImageRef
	for node := range root.Descendants() {
		if node.Type != html.ElementNode {
			continue
		}
		switch src, href := getAttribute(node, "src"), getAttribute(node, "href"); {
		case node.Data == "img" && src != "":
			refs = append(refs, ImageRef{URL: src, Name: StripControls(getAttribute(node, "alt"))})
		case node.Data == "a" && ParseAttachmentID(href) != "":
			if label := strings.TrimSpace(getTextContent(node)); label != "" {
				refs = append(refs, ImageRef{URL: href, Name: label, Link: true})
			}
		}
	}
	return refs
}

var attachmentURLPattern = compileLazily(
	`(?i)^(?:[^?#]*/)?attachments/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:[?#]|$)`)

// ParseAttachmentID returns the UUID in the URL of a forge attachment, or "". It ignores the host, because a forge can
// have several names.
func ParseAttachmentID(address string) string {
	if match := attachmentURLPattern().FindStringSubmatch(address); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}
