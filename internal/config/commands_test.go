package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLoad_RejectsSecretInProjectCommand(t *testing.T) {
	const token = "0123456789abcdef"
	for _, file := range []string{
		"project: {setup: ['fetch --token ${GITEA_TOKEN}']}",
		"overrides: {acme/shop: {project: {checks: ['TOKEN=${GITEA_TOKEN} make test']}}}",
		"backlogs: [{repo: acme/shop, project: {services: ['serve ${GITEA_TOKEN}']}}]",
	} {
		_, err := tryLoad(t, file, "GITEA_TOKEN="+token)
		require.ErrorContains(t, err, "one of Samovar's tokens or keys", file)
		require.NotContains(t, err.Error(), token)
	}
}
