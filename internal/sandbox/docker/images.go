package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"samovar/internal/sandbox"
	"samovar/internal/sandbox/hostfs"
	"samovar/internal/sandbox/wire"
)

// SourceLabel is on every image that holds a checkout. Its value is the directory that was copied.
const SourceLabel = "samovar.source"

// baseLabel names the image that the checkout was added to.
const baseLabel = "samovar.base"

const (
	// Below both of these, files are copied about as quickly as a container starts.
	minImageFiles = 1000
	minImageBytes = 32 << 20
	// buildRetryDelay is how long files are copied instead, after an image of them could not be built.
	buildRetryDelay = time.Hour
)

var errUnsuitableForImage = errors.New("the mounts are unsuitable for an image")

// ensureCheckoutImage returns an image that adds the Scratch mounts to base, and builds it at its first use. The engine
// then gives each container its own overlay, in a time that does not depend on the number of files.
func (b *Backend) ensureCheckoutImage(
	ctx context.Context, base client.ImageInspectResult, persistentDir string, content containerFiles,
) (string, error) {
	name := fmt.Sprintf("samovar-checkout:%.16x",
		sha256.Sum256(fmt.Append(nil, base.ID, persistentDir, content.listScratchMounts(),
			content.listCoveringTargets())))
	if failedAt, hasFailed := b.failedBuilds.Load(name); persistentDir == "" ||
		hasFailed && time.Since(failedAt.(time.Time)) < buildRetryDelay {
		return "", errUnsuitableForImage
	}
	id, err, _ := b.imageBuilds.Do(name, func() (any, error) {
		if image, err := b.client.ImageInspect(ctx, name); !errdefs.IsNotFound(err) {
			return image.ID, err
		}
		id, err := b.buildImage(ctx, base, name, persistentDir, content)
		if err != nil && ctx.Err() == nil {
			b.failedBuilds.Store(name, time.Now())
		}
		return id, err
	})
	return id.(string), err
}

// listCoveringTargets lists the targets of the mounts that hide a part of a Scratch mount.
func (c containerFiles) listCoveringTargets() (targets []string) {
	for _, mount := range c.mounts {
		if slices.ContainsFunc(c.listScratchMounts(), func(scratch sandbox.Mount) bool {
			return scratch != mount && hostfs.IsWithin(mount.Target, scratch.Target)
		}) {
			targets = append(targets, mount.Target)
		}
	}
	return targets
}

func (b *Backend) buildImage(
	ctx context.Context, base client.ImageInspectResult, name, persistentDir string, content containerFiles,
) (string, error) {
	if err := checkImageSuitability(base, content.listScratchMounts()); err != nil {
		return "", err
	}
	// Otherwise an image on an earlier base would stay as long as the checkout. RemoveStaleImages retries the others
	// and reports errors.
	_ = b.removeImages(ctx, func(labels map[string]string) bool {
		return isSourceDeleted(labels) || labels[SourceLabel] == persistentDir && labels[baseLabel] != base.ID
	})
	dir, err := b.newDir()
	if err != nil {
		return "", err
	}
	defer b.RemoveContainer(ctx, dir) //nolint:errcheck // any remains are reaped later
	// This container is never started, so the image has nothing in it that a command wrote.
	createdContainer, err := b.client.ContainerCreate(context.WithoutCancel(ctx), client.ContainerCreateOptions{
		Config: &container.Config{
			Image: base.ID, Entrypoint: []string{wire.Executable},
			Labels: map[string]string{Label: dir.Path, SourceLabel: persistentDir, baseLabel: base.ID},
		},
		HostConfig: &container.HostConfig{NetworkMode: "none"},
	})
	if err != nil {
		return "", err
	}
	content.inImage = slices.DeleteFunc(slices.Clone(content.mounts), func(mount sandbox.Mount) bool {
		return mount.Mode == sandbox.Scratch
	})
	if err := b.uploadFiles(ctx, createdContainer.ID, content, nil); err != nil {
		return "", err
	}
	image, err := b.client.ContainerCommit(ctx, createdContainer.ID, client.ContainerCommitOptions{Reference: name})
	return image.ID, err
}

// checkImageSuitability rejects mounts that are too small to benefit from an image, and those that an image would lose:
// files in a volume, and whiteout names, which a layer treats as deletions.
func checkImageSuitability(base client.ImageInspectResult, mounts []sandbox.Mount) error {
	var files, size int64
	for _, mount := range mounts {
		if base.Config != nil {
			for volume := range base.Config.Volumes {
				volume = filepath.Clean(volume)
				if hostfs.IsWithin(mount.Target, volume) || hostfs.IsWithin(volume, mount.Target) {
					return errUnsuitableForImage
				}
			}
		}
		err := filepath.Walk(mount.Source, func(_ string, fileInfo fs.FileInfo, err error) error {
			if err != nil || strings.HasPrefix(fileInfo.Name(), ".wh.") {
				return cmp.Or(err, errUnsuitableForImage)
			}
			files, size = files+1, size+fileInfo.Size()
			return nil
		})
		if err != nil {
			return err
		}
	}
	if files < minImageFiles && size < minImageBytes {
		return errUnsuitableForImage
	}
	return nil
}

// RemoveStaleImages removes this installation's images whose source directories no longer exist. An image in use stays
// until the next call.
func (b *Backend) RemoveStaleImages(ctx context.Context) error {
	return b.removeImages(ctx, isSourceDeleted)
}

func isSourceDeleted(labels map[string]string) bool {
	_, err := os.Stat(labels[SourceLabel])
	return errors.Is(err, fs.ErrNotExist)
}

func (b *Backend) removeImages(ctx context.Context, isStale func(labels map[string]string) bool) error {
	list, err := b.client.ImageList(ctx, client.ImageListOptions{Filters: client.Filters{}.Add("label", SourceLabel)})
	for _, image := range list.Items {
		if !hostfs.IsWithin(image.Labels[Label], string(b.dirs)) || !isStale(image.Labels) {
			continue
		}
		if _, removeErr := b.client.ImageRemove(ctx, image.ID,
			client.ImageRemoveOptions{}); !errdefs.IsNotFound(removeErr) && !errdefs.IsConflict(removeErr) {
			err = errors.Join(err, removeErr)
		}
	}
	return err
}
