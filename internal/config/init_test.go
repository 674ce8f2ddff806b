package config

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInitAnswers_RoundTripThroughLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	answers := InitAnswers{
		ForgeURL: "https://git.example.com/sub", Credential: Credential{Token: "0123"}, Approver: "no",
		Model: Model{
			Provider: "openai", Name: "vendor/name:7b #1", BaseURL: "http://127.0.0.1:8000/v1",
			APIKey: `"æ\ ${HOME}: $${HOME}`,
		},
	}
	require.NoError(t, answers.Write(path))
	config, err := Load(Source{File: path, Environ: []string{"HOME=" + t.TempDir()}})
	require.NoError(t, err)
	require.Equal(t, answers, InitAnswers{
		config.Forge.URL, config.Personalities.Implementer.Credential, config.Approval.Approvers[0],
		config.Approval.Required, config.Model,
	})
	require.ErrorContains(t, answers.Write(path), "exists already")
}
