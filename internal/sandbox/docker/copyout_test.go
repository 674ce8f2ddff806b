package docker

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestExtractArchive_StaysInsideDirectory(t *testing.T) {
	outsideDir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outsideDir, "file"), []byte("untouched"), 0o600))
	unpackArchive := func(headers ...tar.Header) (string, error) {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, header := range headers {
			require.NoError(t, w.WriteHeader(&header))
		}
		require.NoError(t, w.Close())
		dir := t.TempDir()
		return dir, extractArchive(&archive, dir, func(string) bool { return false })
	}
	link := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
	}
	for _, headers := range [][]tar.Header{
		{link("top/out", outsideDir), {Name: "top/out/new"}},
		{link("top/out", outsideDir+"/file"), {Name: "top/out"}},
		{link("top/out", outsideDir), {Typeflag: tar.TypeLink, Name: "top/hard", Linkname: "top/out/file"}},
		{{Name: "../../" + filepath.Base(outsideDir) + "/new"}},
	} {
		_, err := unpackArchive(headers...)
		require.Error(t, err)
	}
	require.NoFileExists(t, filepath.Join(outsideDir, "new"))
	text, err := os.ReadFile(filepath.Join(outsideDir, "file"))
	require.NoError(t, err)
	require.Equal(t, "untouched", string(text))

	dir, err := unpackArchive(tar.Header{Name: "top/setuid", Mode: 0o4700},
		tar.Header{Typeflag: tar.TypeFifo, Name: "top/pipe"})
	require.NoError(t, err)
	fileInfo, err := os.Stat(filepath.Join(dir, "setuid"))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o700), fileInfo.Mode())
	require.NoFileExists(t, filepath.Join(dir, "pipe"))
}
