package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestServiceInstall_CopiesOnlyRequiredVariables(t *testing.T) {
	env := newTestEnv(t)
	env.Set("personalities.implementer.token", nil)
	env.Set("model.api_key", "${MODEL_KEY}")
	requiredVariables := []string{
		"MODEL_KEY=" + modelKey, "NO_PROXY=example.com", "SAMOVAR_CONFIG=.config/samovar/config.yaml",
	}
	env.Env = append([]string{
		"GITEA_TOKEN=" + env.Bot.Token, "ANTHROPIC_API_KEY=unused-key", "OTHER_PASSWORD=unrelated",
	}, requiredVariables...)

	out := env.runCommand(0, "service", "install")
	require.Contains(t, out, "OK   identities: implementer bot")
	require.Contains(t, out, "systemctl --user enable samovar")
	unit, err := os.ReadFile(filepath.Join(env.Home, ".config/systemd/user/samovar.service"))
	require.NoError(t, err)
	require.Contains(t, string(unit), `ExecStart="`+binary+`" run "--config" "`+env.ConfigFile()+`"`)
	envFile := filepath.Join(env.Home, ".config/samovar/service.env")
	fileInfo, err := os.Stat(envFile)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), fileInfo.Mode())
	variables, err := os.ReadFile(envFile)
	require.NoError(t, err)
	for _, expectedText := range []string{"PATH=", "NO_PROXY=", env.Bot.Token, modelKey} {
		require.Contains(t, string(variables), expectedText)
	}
	for _, expectedText := range []string{"unused-key", "unrelated", "SAMOVAR_CONFIG"} {
		require.NotContains(t, string(variables), expectedText)
	}

	env.Env = requiredVariables
	out = env.runCommand(1, "service", "install")
	require.Contains(t, out, "FAIL forge")
	require.Contains(t, out, "left as it was")
	keptContent, err := os.ReadFile(envFile)
	require.NoError(t, err)
	require.Equal(t, variables, keptContent)
}
