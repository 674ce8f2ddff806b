package telegram

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"samovar/internal/chat"
	"samovar/internal/chat/telegram/botapi"
)

// getPhoto returns the largest size of a message's photo, or its file, which may be a picture.
func getPhoto(m *botapi.Message) (botapi.File, bool) {
	if len(m.Photo) > 0 {
		return slices.MaxFunc(m.Photo, func(a, b botapi.File) int { return cmp.Compare(a.Width, b.Width) }), true
	}
	if m.Document != nil {
		return *m.Document, true
	}
	return botapi.File{}, false
}

func (c *userChat) downloadPhotos(ctx context.Context, photos []chat.Photo) ([]chat.Upload, error) {
	var uploads []chat.Upload
	for i, photo := range photos {
		if photo.Size > botapi.MaxFileBytes {
			return nil, chat.NewDeclinedError(
				"nothing was filed: a bot can fetch files of up to 20 MB; send it as a photo, not as a file")
		}
		data, err := c.client.DownloadFile(ctx, photo.ID)
		if err != nil {
			return nil, fmt.Errorf("photo %d could not be fetched (%w): send the task again", i+1, err)
		}
		kind, isPicture := strings.CutPrefix(http.DetectContentType(data), "image/")
		if !isPicture {
			return nil, chat.NewDeclinedError(
				"nothing was filed: only pictures can be attached here; send it without the other file")
		}
		uploads = append(uploads, chat.Upload{Name: fmt.Sprintf("photo-%d.%s", i+1, kind), Data: data})
	}
	return uploads, nil
}
