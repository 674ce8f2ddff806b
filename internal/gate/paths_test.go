//go:build !unit

package gate

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/evidence"
	"samovar/internal/project"
)

func TestEvaluateChange_RejectsEmptyChangeAndPassesWithoutChecks(t *testing.T) {
	f := newFixture(t, fileContents{"a": "1\n2\n"})
	f.requireFailure(evidence.GateEmptyChange, nil)
	require.Equal(t, evidence.Report{Size: evidence.Size{Files: 2, Added: 2, Deleted: 1}},
		f.requirePass(fileContents{"a": "1\n3\n", "b": "new\n"}))
}

func TestEvaluateChange_EnforcesAllowedPaths(t *testing.T) {
	f := newFixture(t, fileContents{
		"src/a": "a\n", "other/b": "b\n", ".samovar.yaml": "allowed_paths: [src, docs, app, other/c]\n",
	})
	f.settings.AllowedPaths = []string{"./src/", "docs/*.md", "app/[id]", "lib"}
	f.requirePass(fileContents{"src/deep/x": "x", "docs/a.md": "x", "app/[id]/page": "x"})
	for _, edits := range []fileContents{
		{"srcs/x": "x"}, {"SRC/x": "x"}, {"docs/a.md/x": "x"}, {"other/c": "x"},
		{"other/b": deletedFile}, {"other/b": deletedFile, "src/b": "b\n"}, {"src/a": deletedFile, "other/a": "a\n"},
	} {
		require.Contains(t, f.requireFailure(evidence.GateAllowedPaths, edits).Reason, "project.allowed_paths")
	}
	require.Contains(t, f.requireFailure(evidence.GateAllowedPaths, fileContents{"lib/x": "x"}).Reason, ".samovar.yaml")
}

func TestEvaluateChange_EnforcesProtectedPaths(t *testing.T) {
	const workflow = ".gitea/workflows/ci.yml"
	f := newFixture(t, fileContents{workflow: "on: push\n", "notes": "notes\n", "deploy/keys/a": "a\n"})
	f.settings.ProtectedPaths = []string{"deploy/", "*/vault/*", "café"}
	for name, edits := range map[string]fileContents{
		"edit":                {workflow: "on: fork\n"},
		"deletion":            {workflow: deletedFile},
		"mode":                {workflow: executablePrefix + "on: push\n"},
		"rename away":         {workflow: deletedFile, "ci.yml": "on: push\n"},
		"rename onto":         {"notes": deletedFile, "AGENTS.md": "notes\n"},
		"letter case":         {".GitHub/Workflows/x.yml": "x"},
		"unicode case":        {"AGENTſ.md": "x"},
		"invisible character": {"CLAU\u200cDE.md": "x"},
		"decomposed":          {"cafe\u0301": "x"},
		"symlink as parent":   {".forgejo": symlinkPrefix + "ci", "ci/workflows/x.yml": "x"},
		"file as parent":      {".github": "x"},
		"symlink under glob":  {"app": symlinkPrefix + "notes"},
		"bare directory":      {"deploy/keys/b": "b"},
		"below a glob":        {"app/vault/deep/x": "x"},
	} {
		t.Log(name)
		f.requireFailure(evidence.GateProtectedPaths, edits)
	}
	for _, name := range []string{
		".forgejo/workflows/x.yml", ".github/actions/x/action.yml", ".woodpecker.yml", ".woodpecker/x.yaml",
		".drone.star", ".gitmodules",
		".samovar.yaml", "app/.samovar.yaml", "a/b/AGENTS.md", "a/CLAUDE.md", "a/.claude/settings.json", ".mcp.json",
		"opencode.json",
	} {
		require.Contains(t, f.requireFailure(evidence.GateProtectedPaths, fileContents{name: "x"}).Reason, name)
	}
	f.requirePass(fileContents{
		"README": "x", ".github/ISSUE_TEMPLATE/bug.md": "x", "example/.github/workflows/x.yml": "x",
		"MY_AGENTS.md": "x", "deployment": "x",
	})
}

func TestEvaluateChange_OnlyOperatorCanUnprotectPaths(t *testing.T) {
	f := newFixture(t, fileContents{".samovar.yaml": "protected_paths: [docs]\n"})
	require.Contains(t, f.requireFailure(evidence.GateProtectedPaths, fileContents{"AGENTS.md": "x"}).Reason,
		"project.unprotected_paths")
	backlog := f.newCandidate(fileContents{"plans/[todo].md": "x"})
	backlog.ProtectedPaths = []string{"plans/[todo].md"}
	f.requireOutcome(evidence.GateProtectedPaths, backlog)

	f.settings.UnprotectedPaths = []string{"AGENTS.md", ".gitea/workflows", "docs"}
	f.requirePass(fileContents{"AGENTS.md": "x", ".gitea/workflows/ci.yml": "x"})
	f.requireFailure(evidence.GateProtectedPaths, fileContents{"sub/AGENTS.md": "x"})
	f.requireFailure(evidence.GateProtectedPaths, fileContents{"docs/a": "x"})
}

func TestEvaluateChange_ProtectsSymlinkTargets(t *testing.T) {
	f := newFixture(t, fileContents{
		"CLAUDE.md": symlinkPrefix + "hop", "hop": symlinkPrefix + "docs/agents.txt", "docs/agents.txt": "x",
		".gitea": symlinkPrefix + "ci", "ci/workflows/a.yml": "x",
	})
	require.Contains(t, f.requireFailure(evidence.GateProtectedPaths, fileContents{"docs/agents.txt": "y"}).Reason,
		"CLAUDE.md")
	f.requireFailure(evidence.GateProtectedPaths, fileContents{"hop": symlinkPrefix + "docs/other"})
	f.requireFailure(evidence.GateProtectedPaths, fileContents{"ci/workflows/b.yml": "y"})
	f.requirePass(fileContents{"docs/other": "y", "ci/README": "y"})
}

func TestEvaluateChange_ProtectsSubmodules(t *testing.T) {
	f := newFixture(t, fileContents{"a": "a"})
	mktree := exec.CommandContext(t.Context(), "git", "--git-dir", f.mirrorDir, "mktree")
	mktree.Stdin = strings.NewReader("160000 commit " + strings.Repeat("1", 40) + "\tlib\n")
	tree, err := mktree.Output()
	require.NoError(t, err)
	treeWithSubmodule := f.writeTree(strings.TrimSpace(string(tree)), fileContents{"a": "a"})
	f.requireOutcome(evidence.GateProtectedPaths, Candidate{
		Request: f.newRequest(treeWithSubmodule), StartTreeish: f.base,
	})
	f.settings.UnprotectedPaths = []string{".gitmodules"}
	f.requireOutcome("", Candidate{Request: f.newRequest(treeWithSubmodule), StartTreeish: f.base})
}

func TestEvaluateChange_RejectsEscapingSymlinks(t *testing.T) {
	f := newFixture(t, fileContents{
		"d/e/file": "x", "old": symlinkPrefix + "/usr/share", "down": symlinkPrefix + "d/e",
		"via": symlinkPrefix + "down/../..",
	})
	f.requirePass(fileContents{
		"d/e/up": symlinkPrefix + "../../d", "dangling": symlinkPrefix + "build/out",
		"chain": symlinkPrefix + "down/file",
	})
	for name, edits := range map[string]fileContents{
		"absolute":                           {"l": symlinkPrefix + "/etc/hosts"},
		"upwards":                            {"d/l": symlinkPrefix + "../../x"},
		"out and back":                       {"l": symlinkPrefix + "../work/d"},
		"chain":                              {"d/e/root": symlinkPrefix + "../..", "l": symlinkPrefix + "d/e/root/.."},
		"chain by letter case":               {"d/e/root": symlinkPrefix + "../..", "l": symlinkPrefix + "D/E/ROOT/.."},
		"through an old link":                {"l": symlinkPrefix + "old/doc"},
		"an old link, retargeted":            {"old": symlinkPrefix + "/etc"},
		"an old link, redirected by another": {"down": symlinkPrefix + "d"},
		"an old link, through a deleted one": {"down": deletedFile},
		"into git":                           {"l": symlinkPrefix + ".git/config"},
		"cycle":                              {"l": symlinkPrefix + "m", "m": symlinkPrefix + "l"},
		"file replaced by link":              {"d/e/file": symlinkPrefix + "/x"},
	} {
		t.Log(name)
		f.requireFailure(evidence.GateSymlink, edits)
	}
}

func TestPredictFailures_ReportsPathAndSizeGates(t *testing.T) {
	settings := project.Project{AllowedPaths: []string{"src", "BACKLOG.md"}, MaxChangedLines: 100}
	require.Empty(t, PredictFailures(settings, nil, []string{"./src/a.go", "src/", ""}, 100))
	failures := PredictFailures(settings, []string{"BACKLOG.md"}, []string{"README.md", "/BACKLOG.md"}, 101)
	require.Len(t, failures, 3)
	for i, setting := range []string{
		"project.allowed_paths", "project.unprotected_paths", "project.max_changed_lines",
	} {
		require.Contains(t, failures[i].Reason, setting)
	}
}
