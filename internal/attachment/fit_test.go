package attachment

import (
	"bytes"
	"image"
	"image/png"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"samovar/internal/session"
)

// createPaddedPNG returns a small PNG in a file of the given size.
func createPaddedPNG(t *testing.T, size int) []byte {
	var out bytes.Buffer
	require.NoError(t, png.Encode(&out, image.NewGray(image.Rect(0, 0, 10, 10))))
	return append(out.Bytes(), make([]byte, size-out.Len())...)
}

func TestPrepareImage_ReencodesOnlyOversizedFile(t *testing.T) {
	assert.Len(t, prepareImage("a", createPaddedPNG(t, maxSentBytes)).image.Data, maxSentBytes)
	oversizedResult := prepareImage("a", createPaddedPNG(t, maxSentBytes+1))
	assert.Empty(t, oversizedResult.skipReason)
	assert.Less(t, len(oversizedResult.image.Data), 1000)
}

func TestFitTotalSize_ShrinksLargestImagesFirst(t *testing.T) {
	var images []session.Image
	for _, size := range []int{3_000_000, 3_700_000, 3_100_000, 3_200_000, 3_300_000} {
		images = append(images, session.Image{MIME: "image/png", Data: createPaddedPNG(t, size)})
	}
	images, err := fitTotalSize(images)
	require.NoError(t, err)
	for i, file := range images {
		assert.Equal(t, i == 1, len(file.Data) < 3_000_000)
	}
}

func TestShrinkImage_FallsBackToJPEG(t *testing.T) {
	noise := image.NewGray(image.Rect(0, 0, 400, 200))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	file, err := shrinkImage(session.Image{MIME: "image/png"}, noise, 20_000)
	require.NoError(t, err)
	header, format, err := image.DecodeConfig(bytes.NewReader(file.Data))
	require.NoError(t, err)
	assert.Equal(t, file.MIME, "image/"+format)
	assert.Equal(t, "jpeg", format)
	assert.LessOrEqual(t, len(file.Data), 20_000)
	assert.Equal(t, 2*header.Height, header.Width)
}
