//go:build !unit

package attachment_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/color/palette"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"samovar/internal/attachment"
	"samovar/internal/forge"
	"samovar/internal/session"
	"samovar/internal/testkit/gitea"
)

func encodeImage(t *testing.T, writeImage func(io.Writer, image.Image) error, width int) []byte {
	var out bytes.Buffer
	require.NoError(t, writeImage(&out, image.NewGray(image.Rect(0, 0, width, 10))))
	return out.Bytes()
}

func encodeJPEG(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, nil) }
func encodeTIFF(w io.Writer, m image.Image) error { return tiff.Encode(w, m, nil) }

func encodeAnimation(w io.Writer, m image.Image) error {
	frame := image.NewPaletted(m.Bounds(), palette.Plan9)
	return gif.EncodeAll(w, &gif.GIF{Image: []*image.Paletted{frame, frame}, Delay: []int{5, 5}})
}

// createDecompressionBomb is a small PNG whose header claims ten gigapixels.
func createDecompressionBomb(t *testing.T) []byte {
	file := encodeImage(t, png.Encode, 1)
	binary.BigEndian.PutUint32(file[16:], 100_000)
	binary.BigEndian.PutUint32(file[20:], 100_000)
	binary.BigEndian.PutUint32(file[29:], crc32.ChecksumIEEE(file[12:29]))
	return file
}

// testIssue is an issue in a private repository.
type testIssue struct {
	*gitea.Server
	repo string
}

func newTestIssue(t *testing.T, server *gitea.Server, name string) testIssue {
	repo, err := server.CreateRepo(t.Context(), gitea.Repo{Name: name})
	require.NoError(t, err)
	_, err = server.Author.CreateIssue(t.Context(), repo, "Broken", "")
	require.NoError(t, err)
	return testIssue{server, repo}
}

func (issue testIssue) uploadAttachment(t *testing.T, name string, data []byte) attachment.File {
	asset, err := issue.Author.UploadAttachment(t.Context(), issue.repo, 1, name, data)
	require.NoError(t, err)
	return attachment.File{UUID: asset.UUID, Name: asset.Name, Size: asset.Size}
}

func (issue testIssue) collectImages(
	t *testing.T, posts ...attachment.Post,
) ([]session.Image, []attachment.SkippedImage) {
	images, skippedImages, err := attachment.CollectImages(t.Context(), issue.Bot.Reader, issue.repo, posts)
	require.NoError(t, err)
	return images, skippedImages
}

func TestCollectImages_DownloadsFromGitea(t *testing.T) {
	server := gitea.New(t, gitea.Options{SignInOnly: true})
	issue := newTestIssue(t, server, "shop")

	t.Run("deduplicates and keeps the bytes of every reference form", func(t *testing.T) {
		files := [][]byte{
			encodeImage(t, png.Encode, 1), encodeImage(t, encodeJPEG, 2), encodeImage(t, png.Encode, 3),
			encodeImage(t, png.Encode, 4),
		}
		a, b, c, d := issue.uploadAttachment(t, "a.png", files[0]), issue.uploadAttachment(t, "b.png", files[1]),
			issue.uploadAttachment(t, "c.txt", files[2]), issue.uploadAttachment(t, "d.png", files[3])
		log, duplicate := issue.uploadAttachment(t, "run.log", []byte("panic")),
			issue.uploadAttachment(t, "again.png", files[0])
		posts := []attachment.Post{
			{
				Body:        "![x](/attachments/" + a.UUID + ") [run.log](/attachments/" + log.UUID + ")",
				Attachments: []attachment.File{log, a},
			},
			{Body: `<img width="9" src="attachments/` + b.UUID + `">`, Attachments: []attachment.File{c, b, duplicate}},
			{Body: "![hidden words](" + server.URL + "/attachments/" + d.UUID + ") ![x](/attachments/" + a.UUID + ")"},
		}
		images, skippedImages := issue.collectImages(t, posts...)
		assert.Equal(t, []session.Image{
			{Name: "a.png", MIME: "image/png", Data: files[0]}, {Name: "b.png", MIME: "image/jpeg", Data: files[1]},
			{Name: "c.txt", MIME: "image/png", Data: files[2]}, {Name: d.UUID, MIME: "image/png", Data: files[3]},
		}, images)
		assert.Empty(t, skippedImages)
		assert.Equal(t, 4, attachment.CountImages(posts))
	})

	t.Run("skips other hosts and repositories", func(t *testing.T) {
		var requests atomic.Int32
		otherServer := httptest.NewServer(
			http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
		defer otherServer.Close()
		foreignFile := newTestIssue(t, server, "payroll").uploadAttachment(t, "pay.png", encodeImage(t, png.Encode, 1))
		images, skippedImages := issue.collectImages(t, attachment.Post{Body: fmt.Sprintf(
			"![](%[1]s/a.png?key=1) ![](%[1]s/attachments/%[2]s) ![](/maintainer/payroll/attachments/%[2]s)",
			otherServer.URL, foreignFile.UUID)})
		assert.Empty(t, images)
		assert.Equal(t, []attachment.SkippedImage{
			{Name: strings.TrimPrefix(otherServer.URL, "http://") + "/a.png", Reason: attachment.SkipExternalURL},
			{Name: foreignFile.UUID, Reason: attachment.SkipMissing},
		}, skippedImages)
		assert.Zero(t, requests.Load())
	})

	t.Run("reports unreadable and oversized images", func(t *testing.T) {
		intactImage := encodeImage(t, png.Encode, 500)
		hugeFile := issue.uploadAttachment(t, "huge.png", intactImage)
		hugeFile.Size = attachment.MaxBytes + 1
		images, skippedImages := issue.collectImages(t, attachment.Post{Attachments: []attachment.File{
			issue.uploadAttachment(t, "cut.png", intactImage[:len(intactImage)-20]),
			issue.uploadAttachment(t, "logo.svg", []byte("<svg/>")),
			issue.uploadAttachment(t, "bomb.png", createDecompressionBomb(t)), hugeFile,
		}})
		assert.Empty(t, images)
		assert.Equal(t, []attachment.SkippedImage{
			{Name: "cut.png", Reason: attachment.SkipUnreadable}, {Name: "logo.svg", Reason: attachment.SkipUnreadable},
			{Name: "bomb.png", Reason: attachment.SkipTooLarge}, {Name: "huge.png", Reason: attachment.SkipTooLarge},
		}, skippedImages)
	})

	t.Run("converts and scales to provider limits", func(t *testing.T) {
		images, skippedImages := issue.collectImages(t, attachment.Post{Attachments: []attachment.File{
			issue.uploadAttachment(t, "bmp.png", encodeImage(t, bmp.Encode, 1)),
			issue.uploadAttachment(t, "tiff.png", encodeImage(t, encodeTIFF, 2)),
			issue.uploadAttachment(t, "film.gif", encodeImage(t, encodeAnimation, 3)),
			issue.uploadAttachment(t, "wide.png", encodeImage(t, png.Encode, 8001)),
		}})
		assert.Empty(t, skippedImages)
		var widths []int
		for _, file := range images {
			header, err := png.DecodeConfig(bytes.NewReader(file.Data))
			require.NoError(t, err)
			assert.Equal(t, "image/png", file.MIME)
			widths = append(widths, header.Width)
		}
		assert.Equal(t, []int{1, 2, 3, 7600}, widths)
	})

	t.Run("skips images over MaxImages", func(t *testing.T) {
		var post attachment.Post
		for i := range attachment.MaxImages + 1 {
			post.Attachments = append(post.Attachments,
				issue.uploadAttachment(t, fmt.Sprint(i, ".png"), encodeImage(t, png.Encode, i+1)))
		}
		images, skippedImages := issue.collectImages(t, post)
		assert.Len(t, images, attachment.MaxImages)
		assert.Equal(t, []attachment.SkippedImage{{Name: "20.png", Reason: attachment.SkipTooMany}}, skippedImages)
	})

	t.Run("returns transient forge errors", func(t *testing.T) {
		post := attachment.Post{
			Attachments: []attachment.File{issue.uploadAttachment(t, "a.png", encodeImage(t, png.Encode, 1))},
		}
		unavailableServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadGateway)
		}))
		defer unavailableServer.Close()
		_, _, err := attachment.CollectImages(t.Context(), forge.NewReader(unavailableServer.URL, "token"), issue.repo,
			[]attachment.Post{post})
		assert.True(t, forge.IsTransient(err), "%v", err)
	})
}
