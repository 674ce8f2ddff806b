package git_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/git"
)

func runGitIn(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.Output()
	require.NoError(t, err, args)
	return strings.TrimSpace(string(output))
}

func TestAddFiles_MatchesGitAdd(t *testing.T) {
	attributeSets := []string{
		"text", "text eol=lf", "text eol=crlf", "eol=lf", "text=auto", "text=auto eol=crlf", "-text", "-text eol=lf",
		"binary", "crlf", "-crlf", "crlf=input", "ident", "ident text", "diff=go", "normalized",
	}
	contents := []string{
		"a\r\nb\r\n", "a\r\nb\n", "a\rb\r\n", "a\r\r\n", "a\x00\r\n", "\x01\x02\r\n", "a\r\n\x1a", "\xe6\r\n",
		"$Id: 1234 $\r\n$Id:\n$ $Id$",
	}
	filesBefore := []git.File{}
	filesAfter := []git.File{{Path: ".gitattributes", Data: []byte("[attr]normalized text\n")}}
	for setIndex, attributes := range attributeSets {
		dir := fmt.Sprint("dir ", setIndex)
		filesAfter = append(filesAfter, git.File{
			Path: dir + "/.gitattributes", Data: []byte("*.txt " + attributes + "\n"),
		})
		for contentIndex, content := range contents {
			for state, storedContent := range map[string]string{
				"new": "", "lf": "old content\n", "crlf": "old content\r\n",
			} {
				name := fmt.Sprintf("%s/deep/%d-%s.txt", dir, contentIndex, state)
				filesAfter = append(filesAfter, git.File{Path: name, Data: []byte(content)})
				if storedContent != "" {
					filesBefore = append(filesBefore, git.File{Path: name, Data: []byte(storedContent)})
				}
			}
		}
	}
	mirror, err := git.OpenMirror(t.TempDir())
	require.NoError(t, err)
	workTree := t.TempDir()
	runGitIn(t, workTree, "init", "-q")
	tree := git.EmptyTree
	for _, files := range [][]git.File{filesBefore, filesAfter} {
		for i, file := range files {
			files[i].Mode = git.ModeFile
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(workTree, file.Path)), 0o755))
			require.NoError(t, os.WriteFile(filepath.Join(workTree, file.Path), file.Data, 0o644))
		}
		runGitIn(t, workTree, "add", "-A")
		tree, err = mirror.AddFiles(t.Context(), tree, files)
		require.NoError(t, err)
		expected := runGitIn(t, workTree, "ls-tree", "-r", runGitIn(t, workTree, "write-tree"))
		require.Equal(t, expected, runGitIn(t, filepath.Dir(mirror.ObjectsDir()), "ls-tree", "-r", tree))
	}
}
