package engine

import (
	"context"
	"errors"
	"strings"

	"samovar/internal/llm"
	"samovar/internal/session"
	"samovar/internal/text"
)

// BuildFirstMessage returns the prompt with its images, or with text in their place.
func (s *Session) BuildFirstMessage(ctx context.Context) (session.Message, error) {
	message := session.Message{Role: session.User, Text: s.Prompt}
	if len(s.Images) == 0 {
		return message, nil
	}
	if s.imageFallback == nil && s.Model != nil && s.Model.TextOnly {
		if err := s.replaceImagesWithText(ctx, "The model does not see images."); err != nil {
			return message, err
		}
	}
	if s.imageFallback != nil {
		message.Text = JoinParagraphs(s.Prompt, s.imageFallback.Text)
	} else {
		message.Text, message.Images = JoinParagraphs(s.Prompt, RenderText("images", listImageNames(s.Images))),
			s.Images
	}
	return message, nil
}

// IsImageError reports whether err may be caused by the first message's images. Servers' messages vary, so any
// rejection of the first call counts.
func (s *Session) IsImageError(err error) bool {
	return len(s.Images) > 0 && s.imageFallback == nil && (errors.Is(err, llm.ErrImages) ||
		len(s.Turns) == 0 && (errors.Is(err, llm.ErrRejected) || errors.Is(err, llm.ErrTooLong)))
}

// DropImages makes BuildFirstMessage replace the images with text. cause is recorded in the transcript.
func (s *Session) DropImages(ctx context.Context, cause error) error {
	return s.replaceImagesWithText(ctx, "Continuing without images: "+cause.Error())
}

func (s *Session) replaceImagesWithText(ctx context.Context, reason string) error {
	var fallback session.ImageFallback
	for _, image := range s.Images {
		description, err := s.describeImage(ctx, image)
		if err != nil {
			return err
		}
		imageText := RenderText("described", map[string]string{
			"Name": text.FormatCodeSpan(image.Name), "Description": text.FormatCodeBlock(description),
		})
		if description == "" {
			imageText = RenderText("skipped_image", text.FormatCodeSpan(image.Name))
			fallback.SkippedImages = append(fallback.SkippedImages, image.Name)
		}
		fallback.Text = JoinParagraphs(fallback.Text, imageText)
	}
	note := session.NewNote(JoinParagraphs(reason, fallback.Text))
	note.ImageFallback = &fallback
	return s.appendEntry(ctx, note)
}

// describeImage returns "" if there is no second model, or if it cannot describe the image.
func (s *Session) describeImage(ctx context.Context, image session.Image) (string, error) {
	if s.Settings.Model.Vision == nil {
		return "", nil
	}
	vision, err := llm.Open(ctx, *s.Settings.Model.Vision)
	if err != nil || vision.TextOnly {
		return "", err
	}
	requestMessage := session.Message{
		Role: session.User, Text: RenderText("describe", nil), Images: []session.Image{image},
	}
	reply, err := s.CallModel(ctx, func(ctx context.Context) (llm.Reply, error) {
		return vision.Complete(ctx, llm.Request{Turns: []llm.Turn{{Message: requestMessage}}})
	})
	if _, isModelError := errors.AsType[*llm.Error](err); isModelError && !errors.Is(err, llm.ErrUnavailable) {
		return "", s.AppendNote(ctx, "model.vision: "+err.Error())
	}
	return strings.TrimSpace(reply.Text), err
}

func listImageNames(images []session.Image) []string {
	var imageNames []string
	for _, image := range images {
		imageNames = append(imageNames, image.Name)
	}
	return imageNames
}
