package backends

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
)

func TestSelect_ExplainsMissingBackend(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(bin, "none"))
	backendSet := New(Options{StateDir: t.TempDir()})

	backend, err := backendSet.Select(t.Context(), config.Sandbox{Kind: "auto"})
	require.Nil(t, backend)
	require.Regexp(t, `^no sandbox works here.*install the bubblewrap package.*start Docker.*DOCKER_HOST$`, err.Error())

	require.NoError(t, os.WriteFile(filepath.Join(bin, "bwrap"),
		[]byte("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"), 0o755))
	_, err = backendSet.Check(t.Context(), config.Sandbox{Kind: "bubblewrap"})
	require.Regexp(t, `uid map: Permission denied.*allow unprivileged user namespaces`, err.Error())
}
