package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path"
	"time"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	"github.com/goreleaser/nfpm/v2/files"
	"github.com/goreleaser/nfpm/v2/rpm"
)

// Debian's zsh uses a different completion directory from other distributions.
const (
	zshCompletion       = "/usr/share/zsh/site-functions/_samovar"
	debianZshCompletion = "/usr/share/zsh/vendor-completions/_samovar"
)

func writeArchive(w io.Writer, directory string, content []packageFile) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	for _, f := range content {
		data, err := os.ReadFile(f.source)
		if err == nil {
			err = archive.WriteHeader(&tar.Header{
				Name: path.Join(directory, f.archivePath), Mode: int64(f.mode), Size: int64(len(data)),
				ModTime: time.Now().Truncate(time.Second),
			})
		}
		if err == nil {
			_, err = archive.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func writePackage(w io.Writer, format, version, arch string, content []packageFile) error {
	info := &nfpm.Info{
		Name: "samovar", Arch: arch, Version: version, VersionSchema: "none", Section: "devel", License: "MIT",
		Maintainer:  "Samovar <samovar@localhost>",
		Description: "Turns issues on Gitea or Forgejo into approved, tested pull requests",
	}
	// bubblewrap is only recommended, because Docker can replace it.
	info.Depends, info.Recommends = []string{"git >= 2.38", "ca-certificates"}, []string{"bubblewrap"}
	var packager nfpm.Packager = rpm.DefaultRPM
	if format == "deb" {
		packager, info.Depends[0] = deb.Default, "git (>= 1:2.38)"
	}
	for _, f := range content {
		if format == "deb" && f.installPath == zshCompletion {
			f.installPath = debianZshCompletion
		}
		info.Contents = append(info.Contents, &files.Content{
			Source: f.source, Destination: f.installPath, FileInfo: &files.ContentFileInfo{Mode: f.mode},
		})
	}
	return packager.Package(nfpm.WithDefaults(info), w)
}
