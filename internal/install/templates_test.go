package install

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTemplates_RenderAll(t *testing.T) {
	require.Equal(t, []string{"hermesSetupSteps", "launchdAgent"}, templates.ListNames(), "test each template below")

	service := Service{Home: "/home/a", Program: "/opt/samovar"}
	agent, err := service.BuildDefinition("darwin")
	require.NoError(t, err)
	require.Regexp(t, `(?s)^<\?xml.*<string>/opt/samovar</string>.*</plist>\n$`, agent.Content)
	unit, err := service.BuildDefinition("linux")
	require.NoError(t, err)
	require.Contains(t, unit.Content, "\nExecStart=\"/opt/samovar\" run\n")

	profile := HermesProfile{"coder", t.TempDir() + "/new"}
	var firstOutput, secondOutput strings.Builder
	require.NoError(t, profile.Install(&firstOutput, service.Program, ""))
	require.Regexp(t, `(?s)^Installed .*hermes -p coder setup.*GITEA_BASE_URL=`, firstOutput.String())
	require.NoError(t, os.WriteFile(profile.resolvePath(cronPromptFile), []byte("modified"), 0o600))
	require.NoError(t, profile.Install(&secondOutput, service.Program, "/etc/samovar.yaml"))
	require.Regexp(t, `(?s)cron-prompt.txt.bak.*SAMOVAR_CONFIG="/etc/samovar.yaml"`, secondOutput.String())
}
