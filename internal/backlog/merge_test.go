package backlog

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/git"
	"samovar/internal/testkit/projects"
)

type files = map[string]string

// newBacklogFiles is a backlog of the tasks a, b and c with these checkbox states.
func newBacklogFiles(checkboxes string, extraFiles ...files) files {
	content := files{
		"BACKLOG.md": "- [" + checkboxes[:1] + "] a\n- [" + checkboxes[1:2] + "] b\n- [" + checkboxes[2:] + "] c\n",
	}
	for _, m := range extraFiles {
		maps.Copy(content, m)
	}
	return content
}

func TestListFileMerge_HandlesSquashesAndEdits(t *testing.T) {
	doneA, doneB := newBacklogFiles("x  ", files{"code": "a\n"}), newBacklogFiles("xx ", files{"code": "a and b\n"})
	for name, c := range map[string]struct {
		branch, base  []files
		expectedFiles files
		delivered     bool
		conflicts     []string
	}{
		"a task is written next to a finished one": {
			branch: []files{doneA}, base: []files{{"BACKLOG.md": "- [ ] new\n- [ ] b\n- [ ] a\n"}},
			expectedFiles: files{"BACKLOG.md": "- [ ] new\n- [ ] b\n- [x] a\n", "code": "a\n"},
		},
		"a task written on the branch has no approval": {
			branch:        []files{doneA, {"BACKLOG.md": "- [ ] smuggled\n- [x] a\n- [ ] b\n- [ ] c\n"}},
			expectedFiles: doneA,
		},
		"code conflicts": {branch: []files{doneA}, base: []files{{"code": "other\n"}}, conflicts: []string{"code"}},
		"a task checked by hand is no squash": {
			branch: []files{doneA}, base: []files{newBacklogFiles("x  ")},
			expectedFiles: doneA,
		},
		"squashed, then built on": {
			branch: []files{doneA, doneB}, base: []files{doneB, {"code": "a, b and more\n"}},
			expectedFiles: files{"code": "a, b and more\n"}, delivered: true,
		},
		"squashed, then reverted": {
			branch: []files{doneA}, base: []files{doneA, newBacklogFiles("   ", files{"code": "none\n"})},
			expectedFiles: newBacklogFiles("   ", files{"code": "none\n"}), delivered: true,
		},
		"squashed with a later manual commit": {
			branch:        []files{doneA, {"code": "A\n"}},
			base:          []files{newBacklogFiles("x  ", files{"code": "A\n"}), {"code": "A!\n"}},
			expectedFiles: files{"code": "A!\n"}, delivered: true,
		},
		"squashed, and the finished tasks deleted": {
			branch: []files{doneA, doneB}, base: []files{doneB, {"BACKLOG.md": "- [ ] c\n"}},
			expectedFiles: files{"BACKLOG.md": "- [ ] c\n"}, delivered: true,
		},
		"squashed, and a failed task reset": {
			branch:        []files{doneA, newBacklogFiles("x! ")},
			base:          []files{newBacklogFiles("x! ", files{"code": "a\n"}), newBacklogFiles("x  ")},
			expectedFiles: doneA, delivered: true,
		},
		"rebased": {
			branch: []files{doneA, doneB}, base: []files{{"other": "1"}, doneA, doneB, {"code": "more\n"}},
			expectedFiles: files{"code": "more\n"}, delivered: true,
		},
		"squashed while the branch advanced": {
			branch: []files{doneA, doneB}, base: []files{doneA, {"other": "1"}},
			expectedFiles: newBacklogFiles("xx ", files{"code": "a and b\n", "other": "1"}),
		},
		"the branch lost the file": {
			branch: []files{{"BACKLOG.md": "\x00"}}, base: []files{{"other": "1"}},
			expectedFiles: newBacklogFiles("   "),
		},
	} {
		t.Run(name, func(t *testing.T) {
			mirror, err := git.OpenMirror(t.TempDir())
			require.NoError(t, err)
			root := projects.CreateCommit(t, mirror, "", newBacklogFiles("   ", files{"code": "none\n"}))
			commitSteps := func(sideName string, steps []files) string {
				commit := root
				for _, step := range steps {
					tree := projects.CreateCommit(t, mirror, commit, step)
					commit, err = mirror.CreateCommit(t.Context(), git.CommitSpec{
						Tree: tree, Parents: []string{commit}, Author: "bot <bot@example.com>", Message: sideName,
					})
					require.NoError(t, err)
				}
				return commit
			}

			m, err := (&taskListFile{mirror: mirror, path: "BACKLOG.md"}).merge(t.Context(),
				commitSteps("base", c.base),
				commitSteps("branch", c.branch))
			require.NoError(t, err)
			require.ElementsMatch(t, c.conflicts, m.conflicts)
			require.Equal(t, c.delivered, m.fullyMerged)
			for path, expected := range c.expectedFiles {
				actual, err := mirror.ReadFile(t.Context(), m.tree, path)
				require.NoError(t, err)
				require.Equal(t, expected, string(actual), path)
			}
		})
	}
}
