package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDaemonEnvironment_PassesKeysOnlyForRealModel(t *testing.T) {
	d := &demo{environ: []string{"OPENAI_API_KEY=key", "GITEA_TOKEN=token", "DOCKER_HOST=unix:///engine.sock"}}
	require.Equal(t, []string{"DOCKER_HOST=unix:///engine.sock"}, d.buildDaemonEnvironment())
	d.environ = append(d.environ, "SAMOVAR_MODEL=openai/name")
	require.ElementsMatch(t, []string{
		"DOCKER_HOST=unix:///engine.sock", "OPENAI_API_KEY=key", "SAMOVAR_MODEL=openai/name",
	}, d.buildDaemonEnvironment())
}
