package docker

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/client"

	"samovar/internal/sandbox"
	"samovar/internal/sandbox/hostfs"
)

// copyOut replaces the content of mount.Source with that of mount.Target in the stopped container.
func (b *Backend) copyOut(ctx context.Context, id string, mount sandbox.Mount, content containerFiles) error {
	archive, err := b.client.CopyFromContainer(ctx, id, client.CopyFromContainerOptions{SourcePath: mount.Target})
	if err != nil {
		return err
	}
	defer archive.Content.Close()
	oldEntries, err := os.ReadDir(mount.Source)
	if err != nil {
		return err
	}
	for _, entry := range oldEntries {
		if slices.ContainsFunc(content.mounts, func(otherMount sandbox.Mount) bool {
			return otherMount.Target == path.Join(mount.Target, entry.Name())
		}) {
			continue // another mount covered it in the container
		}
		if err := hostfs.RemoveAll(filepath.Join(mount.Source, entry.Name())); err != nil {
			return err
		}
	}
	return extractArchive(archive.Content, mount.Source, func(name string) bool {
		return content.isShadowed(mount, path.Join(mount.Target, name))
	})
}

// extractArchive unpacks the archive of a directory into dir. The archive is untrusted, so no entry can escape dir, be
// a device or be set-user-ID.
func extractArchive(archive io.Reader, dir string, shouldSkip func(name string) bool) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for r := tar.NewReader(archive); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if name := stripFirstComponent(header.Name); name != "" && !shouldSkip(name) {
			if err := extractEntry(root, name, header, r); err != nil {
				return err
			}
		}
	}
}

func stripFirstComponent(name string) string {
	_, remainingPath, _ := strings.Cut(path.Clean(name), "/")
	return remainingPath
}

func extractEntry(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	perm := header.FileInfo().Mode().Perm()
	switch header.Typeflag {
	case tar.TypeDir:
		return root.Mkdir(name, perm|0o700)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return root.Link(stripFirstComponent(header.Linkname), name)
	case tar.TypeReg:
		f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm|0o400)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Close(), root.Chtimes(name, header.ModTime, header.ModTime))
	}
	return nil
}
