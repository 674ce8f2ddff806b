//go:build interop

package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/scripted"
)

func TestInteropMakeDemo_UsesNamedModel(t *testing.T) {
	model := scripted.Start(selectReply)
	defer model.Close()
	makeCommand := exec.CommandContext(t.Context(), "make", "-C", "../..", "demo")
	makeCommand.Env = append(
		slices.DeleteFunc(os.Environ(), func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			return slices.Contains(modelVariables, name)
		}),
		"SAMOVAR_MODEL=anthropic/chosen", "SAMOVAR_MODEL_URL="+model.URL, "ANTHROPIC_API_KEY=key-of-the-chosen-model",
	)
	out, err := makeCommand.CombinedOutput()
	require.NoError(t, err, "%s", out)
	requireEveryStage(t, string(out))
	require.Contains(t, string(out), "The model is anthropic/chosen")
	require.Contains(t, string(out), "approves by itself")

	firstRequest := model.Requests()[0]
	require.Equal(t, "key-of-the-chosen-model", firstRequest.Key)
	picture, err := drawScreenshot()
	require.NoError(t, err)
	require.Equal(t, []scripted.Image{{MIME: "image/png", Data: picture}}, firstRequest.Images)
}
