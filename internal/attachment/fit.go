package attachment

import (
	"bytes"
	"cmp"
	"errors"
	"image"
	_ "image/gif" // Each of these registers a format.
	"image/jpeg"
	"image/png"
	"slices"

	_ "golang.org/x/image/bmp"
	"golang.org/x/image/draw"
	_ "golang.org/x/image/tiff"
	_ "golang.org/x/image/webp"

	"samovar/internal/session"
)

// The limits that both providers accept. Anthropic's are stricter: 5 MB per image in base64, 8000 pixels per side, and
// 32 MB per request, including the conversation.
const (
	maxSentBytes  = 5_000_000 / 4 * 3
	maxSentSide   = 8000
	maxTotalBytes = 15_000_000

	// maxScaledPixels is about the highest resolution that a model processes.
	maxScaledPixels = 4_000_000
)

// prepareImage detects the format of data, and re-encodes it only if a provider would reject it.
func prepareImage(name string, data []byte) imageResult {
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || header.Width <= 0 || header.Height <= 0 {
		return imageResult{skipReason: SkipUnreadable}
	}
	if header.Width > MaxPixels/header.Height {
		return imageResult{skipReason: SkipTooLarge}
	}
	// A provider rejects the whole request if one image is corrupt, so every image is decoded.
	decodedImage, _, err := image.Decode(bytes.NewReader(data))
	if err != nil || decodedImage.Bounds().Empty() {
		return imageResult{skipReason: SkipUnreadable}
	}
	file := session.Image{Name: name, MIME: "image/" + format, Data: data}
	if !isAcceptedFormat(format, data) || len(data) > maxSentBytes || max(header.Width, header.Height) > maxSentSide {
		if file, err = shrinkImage(file, decodedImage, maxSentBytes); err != nil {
			return imageResult{skipReason: SkipUnreadable}
		}
	}
	return imageResult{image: file}
}

func isAcceptedFormat(format string, data []byte) bool {
	if format == "gif" {
		// OpenAI rejects animations, in which each frame has a control block.
		return bytes.Count(data, []byte("\x21\xf9\x04")) <= 1
	}
	return format == "png" || format == "jpeg" || format == "webp"
}

// fitTotalSize shrinks the largest images until all fit in one request.
func fitTotalSize(images []session.Image) ([]session.Image, error) {
	bySize := make([]*session.Image, len(images))
	total := 0
	for i := range images {
		bySize[i] = &images[i]
		total += len(images[i].Data)
	}
	slices.SortStableFunc(bySize, func(a, b *session.Image) int { return cmp.Compare(len(b.Data), len(a.Data)) })
	for _, file := range bySize {
		if total <= maxTotalBytes {
			break
		}
		decodedImage, _, err := image.Decode(bytes.NewReader(file.Data))
		if err != nil {
			return nil, err
		}
		total -= len(file.Data)
		if *file, err = shrinkImage(*file, decodedImage, maxTotalBytes/len(images)); err != nil {
			return nil, err
		}
		total += len(file.Data)
	}
	return images, nil
}

// shrinkImage encodes picture in at most maxBytes: as PNG, which keeps text sharp,
// if that is small enough, else as JPEG.
func shrinkImage(file session.Image, decodedImage image.Image, maxBytes int) (session.Image, error) {
	size := decodedImage.Bounds().Size()
	for size.X*size.Y > maxScaledPixels || max(size.X, size.Y) > maxSentSide {
		size = scaleSize(size, 95)
	}
	var out bytes.Buffer
	resizedImage := drawOnWhite(decodedImage, size)
	if file.MIME != "image/jpeg" {
		err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, resizedImage)
		if err == nil && out.Len() <= maxBytes {
			return session.Image{Name: file.Name, MIME: "image/png", Data: out.Bytes()}, nil
		}
	}
	for size != image.Pt(1, 1) {
		out.Reset()
		if err := jpeg.Encode(&out, resizedImage, &jpeg.Options{Quality: 85}); err != nil {
			return file, err
		}
		if out.Len() <= maxBytes {
			return session.Image{Name: file.Name, MIME: "image/jpeg", Data: out.Bytes()}, nil
		}
		size = scaleSize(size, 70)
		resizedImage = drawOnWhite(resizedImage, size)
	}
	return file, errors.New("the image cannot be encoded within the size limit")
}

func scaleSize(size image.Point, percent int) image.Point {
	return image.Pt(max(1, size.X*percent/100), max(1, size.Y*percent/100))
}

// drawOnWhite draws picture at size on a white background, because JPEG has no transparency.
func drawOnWhite(decodedImage image.Image, size image.Point) image.Image {
	canvas := image.NewRGBA(image.Rectangle{Max: size})
	draw.Draw(canvas, canvas.Bounds(), image.White, image.Point{}, draw.Src)
	// The higher-quality kernels would need several times the memory of the image.
	draw.ApproxBiLinear.Scale(canvas, canvas.Bounds(), decodedImage, decodedImage.Bounds(), draw.Over, nil)
	return canvas
}
