package docker

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"samovar/internal/sandbox"
	"samovar/internal/sandbox/hostfs"
)

// containerFiles is what a container gets from the host.
type containerFiles struct {
	mounts []sandbox.Mount // sorted by target
	// bindMounts and inImage are the mounts that are not copied.
	bindMounts, inImage []sandbox.Mount
	hiddenPaths         []string // paths in the container that are left out
}

func (c containerFiles) listWritableMounts() []sandbox.Mount {
	return c.listMountsWithMode(sandbox.Writable)
}
func (c containerFiles) listScratchMounts() []sandbox.Mount {
	return c.listMountsWithMode(sandbox.Scratch)
}

func (c containerFiles) listMountsWithMode(mode sandbox.Mode) []sandbox.Mount {
	return slices.DeleteFunc(slices.Clone(c.mounts), func(mount sandbox.Mount) bool { return mount.Mode != mode })
}

// isShadowed reports whether path, which is under mount, belongs to a nested mount.
func (c containerFiles) isShadowed(mount sandbox.Mount, path string) bool {
	return slices.ContainsFunc(c.mounts, func(otherMount sandbox.Mount) bool {
		return len(otherMount.Target) > len(mount.Target) && hostfs.IsWithin(path, otherMount.Target)
	})
}

func (b *Backend) copyIn(ctx context.Context, id, image string, content containerFiles) error {
	accounts, err := b.buildPasswd(ctx, id, image)
	if err != nil {
		return err
	}
	files := maps.Clone(b.inherited.Files)
	files["/etc/passwd"] = accounts
	return b.uploadFiles(ctx, id, content, files)
}

func (b *Backend) uploadFiles(ctx context.Context, id string, content containerFiles, files map[string]string) error {
	r, w := io.Pipe()
	defer r.Close()
	go func() { _ = w.CloseWithError(content.writeArchive(w, files)) }()
	_, err := b.client.CopyToContainer(ctx, id, client.CopyToContainerOptions{DestinationPath: "/", Content: r})
	return err
}

// buildPasswd returns the image's /etc/passwd with the sandbox's user added, because many programs reject a nameless
// user.
func (b *Backend) buildPasswd(ctx context.Context, id, image string) (string, error) {
	if cachedPasswd, ok := b.passwdByImage.Load(image); ok {
		return cachedPasswd.(string), nil
	}
	accounts := hostfs.PasswdEntry()
	file, err := b.client.CopyFromContainer(ctx, id, client.CopyFromContainerOptions{SourcePath: "/etc/passwd"})
	if errdefs.IsNotFound(err) {
		return accounts, nil
	} else if err != nil {
		return "", err
	}
	defer file.Content.Close()
	archive := tar.NewReader(file.Content)
	if _, err := archive.Next(); err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(archive, 1<<20))
	if err != nil {
		return "", err
	}
	accounts += string(text) // the first line for an id counts
	b.passwdByImage.Store(image, accounts)
	return accounts, nil
}

func (c containerFiles) writeArchive(to io.Writer, files map[string]string) error {
	buffer := bufio.NewWriterSize(to, 256<<10)
	w := tar.NewWriter(buffer)
	for _, dir := range c.listUserDirectories() {
		header := &tar.Header{
			Typeflag: tar.TypeDir, Name: dir[1:] + "/", Mode: 0o755, Uid: sandbox.User, Gid: sandbox.User,
		}
		if err := w.WriteHeader(header); err != nil {
			return err
		}
	}
	for path, text := range files {
		if err := w.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o644, Size: int64(len(text))}); err != nil {
			return err
		}
		if _, err := io.WriteString(w, text); err != nil {
			return err
		}
	}
	for _, mount := range c.mounts {
		if slices.Contains(c.bindMounts, mount) || slices.Contains(c.inImage, mount) {
			continue
		}
		if err := c.addTree(w, mount); err != nil {
			return err
		}
	}
	return errors.Join(w.Close(), buffer.Flush())
}

// listUserDirectories returns the directories that the sandbox's user must own. The engine would create a mount's
// parents as root.
func (c containerFiles) listUserDirectories() []string {
	roots := []string{sandbox.Home, sandbox.Workdir, "/tmp"}
	dirs := slices.Clone(roots)
	for _, mount := range c.mounts {
		for dir := filepath.Dir(mount.Target); slices.ContainsFunc(roots,
			func(root string) bool { return hostfs.IsWithin(dir, root) }); dir = filepath.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool {
		return slices.ContainsFunc(c.bindMounts, func(mount sandbox.Mount) bool { return mount.Target == dir })
	})
}

func (c containerFiles) addTree(w *tar.Writer, mount sandbox.Mount) error {
	return filepath.WalkDir(mount.Source, func(source string, entry fs.DirEntry, err error) error {
		target := mount.Target + strings.TrimPrefix(source, mount.Source)
		switch {
		case err != nil:
		case !slices.Contains(c.hiddenPaths, target) && !c.isShadowed(mount, target):
			err = addFile(w, source, target, mount.Mode)
		case entry.IsDir():
			return fs.SkipDir
		}
		if mount.Mode == sandbox.ReadOnly && errors.Is(err, fs.ErrNotExist) {
			return nil // the source may be in use, as a git object store is
		}
		return err
	})
}

func addFile(w *tar.Writer, source, target string, mode sandbox.Mode) error {
	fileInfo, err := os.Lstat(source)
	if err != nil {
		return err
	}
	// PAX keeps nanosecond times, which build caches compare. An image truncates them to seconds.
	header := &tar.Header{
		Name: target[1:], Mode: int64(fileInfo.Mode().Perm()), ModTime: fileInfo.ModTime(), Format: tar.FormatPAX,
		Uid: sandbox.User, Gid: sandbox.User,
	}
	if mode == sandbox.ReadOnly { // owned by root and world-readable
		owner := header.Mode >> 6 & 0o5
		header.Mode, header.Uid, header.Gid = 0o200|owner*0o111, 0, 0
	}
	switch fileInfo.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		return w.WriteHeader(header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(source); err != nil {
			return err
		}
		return w.WriteHeader(header)
	case 0:
		f, err := os.Open(source)
		if err != nil {
			return err
		}
		defer f.Close()
		header.Size = fileInfo.Size()
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.CopyN(w, f, header.Size); err != nil {
			return fmt.Errorf("read %s: %w", source, err)
		}
	}
	return nil
}
