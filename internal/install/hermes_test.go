package install

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFindHermesProfile_MatchesHermesPrecedence(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	root, otherRoot := filepath.Join(home, ".hermes"), filepath.Join(home, "data")
	require.NoError(t, os.Mkdir(root, 0o700))
	for _, c := range []struct{ variable, active, name, expected string }{
		{expected: root},
		{name: "Coder", expected: root + "/profiles/coder"},
		{active: "sticky\n", expected: root + "/profiles/sticky"},
		{active: "sticky\n", name: "default", expected: root},
		{active: "sticky\n", variable: root + "/profiles/a/", expected: root + "/profiles/a"},
		{variable: root + "/profiles/a", name: "b", expected: root + "/profiles/b"},
		{variable: otherRoot, expected: otherRoot},
		{variable: otherRoot, name: "b", expected: otherRoot + "/profiles/b"},
	} {
		t.Setenv("HERMES_HOME", c.variable)
		require.NoError(t, os.WriteFile(filepath.Join(root, "active_profile"), []byte(c.active), 0o600))
		profile, err := FindHermesProfile(c.name)
		require.NoError(t, err)
		require.Equal(t, c.expected, profile.Home, "%+v", c)
	}
}

func TestHermesProfileCheck_ReportsEachProblem(t *testing.T) {
	const variables = "OPENAI_API_KEY=of-hermes\nGITEA_BASE_URL=https://git.invalid\nGITEA_TOKEN=token-of-the-bot\n"
	for expected, change := range map[string][2]string{
		"":                            {"skills/gitea-issue-agent/SKILL.md", "my own words"},
		"does not match this version": {pluginDir + "/__init__.py", "pass"},
		"does not name a program":     {programFile, "/moved/samovar"},
		"add gitea-issue-agent to":    {"config.yaml", "plugins: {enabled: [other]}"},
		"from plugins.disabled": {
			"config.yaml", "plugins: {enabled: [gitea-issue-agent], disabled: [gitea-issue-agent]}",
		},
		"a list under":              {"config.yaml", "plugins: {enabled: gitea-issue-agent}"},
		"GITEA_TOKEN":               {".env", "GITEA_BASE_URL=https://git.invalid"},
		"set GITEA_APPROVER_LOGIN ": {".env", variables},
	} {
		p := HermesProfile{defaultProfile, t.TempDir()}
		require.NoError(t, p.Install(io.Discard, os.Args[0], ""))
		for _, file := range [][2]string{
			{"config.yaml", "plugins: {enabled: [gitea-issue-agent]}"},
			{".env", variables + "GITEA_APPROVER_LOGIN=maintainer"}, change,
		} {
			require.NoError(t, os.WriteFile(p.resolvePath(file[0]), []byte(file[1]), 0o600))
		}
		problems, notes := p.Check([]string{"HOME=" + t.TempDir()})
		if expected == "" {
			require.Empty(t, problems)
			require.Len(t, notes, 1)
			continue
		}
		require.Len(t, problems, 1, expected)
		require.Contains(t, problems[0], expected)
	}
}
