// Package attachment collects the images of a thread in a format that models accept.
//
// It never requests a URL from a post. It extracts the attachment's UUID, and downloads that attachment of the thread's
// repository from the configured forge.
package attachment

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"samovar/internal/forge"
	"samovar/internal/session"
)

// SkippedImage is an image that is not sent to the model. Name is untrusted text.
type SkippedImage struct{ Name, Reason string }

// The reasons for skipping an image.
const (
	SkipExternalURL = "elsewhere"  // linked from another site, or not an attachment
	SkipMissing     = "missing"    // deleted, or attached in another repository
	SkipUnreadable  = "unreadable" // damaged, or not PNG, JPEG, GIF, WebP, BMP or TIFF
	SkipTooLarge    = "too_large"  // past MaxBytes or MaxPixels
	SkipTooMany     = "too_many"   // past MaxImages
)

// The limits on what is taken from a thread.
const (
	MaxBytes  = 32 << 20
	MaxPixels = 50_000_000
	// MaxImages is the most that Anthropic accepts at full resolution.
	MaxImages = 20

	// maxUndeclaredBytes limits the download of a file that is not declared as an image, such as a log or an archive.
	maxUndeclaredBytes = 5 << 20
	maxDownloads       = 2 * MaxImages
	parallelDownloads  = 4
)

// imageResult is an image, or the reason for skipping it.
type imageResult struct {
	image      session.Image
	skipReason string
}

// CollectImages returns the images of posts, deduplicated and in order, and the ones that it skips. An error is a
// transient forge error, and the call can be retried.
func CollectImages(
	ctx context.Context, c *forge.Reader, repo string, posts []Post,
) (images []session.Image, skippedImages []SkippedImage, err error) {
	candidates := findCandidates(posts)
	results, err := downloadImages(ctx, c, repo, candidates)
	if err != nil {
		return nil, nil, err
	}
	seenDigests := map[[sha256.Size]byte]bool{}
	for i, result := range results {
		sum := sha256.Sum256(result.image.Data)
		switch {
		case result.skipReason != "" && candidates[i].isDeclaredImage:
			skippedImages = append(skippedImages, SkippedImage{candidates[i].Name, result.skipReason})
		case result.skipReason != "" || seenDigests[sum]:
		case len(images) == MaxImages:
			skippedImages = append(skippedImages, SkippedImage{candidates[i].Name, SkipTooMany})
		default:
			seenDigests[sum] = true
			images = append(images, result.image)
		}
	}
	images, err = fitTotalSize(images)
	return images, skippedImages, err
}

// decodeMutex serializes image decoding across sessions, because one image can take hundreds of megabytes.
var decodeMutex sync.Mutex

func downloadImages(ctx context.Context, c *forge.Reader, repo string, candidates []candidate) ([]imageResult, error) {
	results := make([]imageResult, len(candidates))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDownloads)
	downloads := map[bool]int{} // counted by isDeclaredImage, so that logs cannot use up the limit of images
	for i, file := range candidates {
		limit := int64(maxUndeclaredBytes)
		if file.isDeclaredImage {
			limit = MaxBytes
		}
		switch {
		case file.UUID == "":
			results[i].skipReason = SkipExternalURL
		case file.Size > limit:
			results[i].skipReason = SkipTooLarge
		case downloads[file.isDeclaredImage] == maxDownloads:
			results[i].skipReason = SkipTooMany
		default:
			downloads[file.isDeclaredImage]++
			group.Go(func() error {
				data, err := c.DownloadAttachment(ctx, repo, file.UUID, limit)
				switch {
				case err == nil:
					decodeMutex.Lock()
					defer decodeMutex.Unlock()
					results[i] = prepareImage(file.Name, data)
				case forge.IsTransient(err) || ctx.Err() != nil:
					return fmt.Errorf("fetch the image %q: %w", file.Name, err)
				case forge.IsTooLarge(err):
					results[i].skipReason = SkipTooLarge
				default:
					results[i].skipReason = SkipMissing
				}
				return nil
			})
		}
	}
	return results, group.Wait()
}
