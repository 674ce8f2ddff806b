//go:build !unit

package gate

import (
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/evidence"
)

func TestEvaluateChange_RejectsContentThatGitWouldFilter(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\n"
	f := newFixture(t, fileContents{
		".gitattributes":        "secrets/** filter=git-crypt\n*.ps1 working-tree-encoding=UTF-16\n",
		"assets/.gitattributes": "*.png filter=lfs\nplain.png -filter\n",
		"assets/logo.png":       pointer, "secrets/key": "\x00GITCRYPT\x00", "notes": "notes\n",
	})
	for _, test := range []struct {
		expectedAttribute string
		edits             fileContents
	}{
		{"filter=git-crypt", fileContents{"secrets/new": "plain text\n"}},
		{"filter=git-crypt", fileContents{"secrets/key": "plain text\n"}},
		{"filter=git-crypt", fileContents{"secrets/new": "plain text\n", ".gitattributes": deletedFile}},
		{"filter=git-crypt", fileContents{"notes": deletedFile, "secrets/notes": "notes\n"}},
		{"filter=lfs", fileContents{"assets/new.png": "raw"}},
		{"filter=lfs", fileContents{"assets/logo.png": "raw"}},
		{"filter=lfs", fileContents{"assets/logo.png": deletedFile, "logo.png": pointer}},
		{"filter=lfs", fileContents{"new/.gitattributes": "*.bin filter=lfs\n", "new/a.bin": "raw"}},
		{"working-tree-encoding=UTF-16", fileContents{"run.ps1": "\xff\xfea\x00"}},
	} {
		require.Contains(t, f.requireFailure(evidence.GateAttributes, test.edits).Reason, test.expectedAttribute,
			test.edits)
	}
	f.requirePass(fileContents{
		"assets/logo.png": deletedFile, "assets/renamed.png": pointer, "secrets/key": deletedFile,
	})
	f.requirePass(fileContents{
		"assets/plain.png": "raw", "assets/empty.png": "", "other.png": "raw", "run.ps1": "blå\n",
	})
}
