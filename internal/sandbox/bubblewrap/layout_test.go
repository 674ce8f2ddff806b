//go:build !unit

package bubblewrap_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/config"
	"samovar/internal/sandbox"
	"samovar/internal/testkit/sandboxtest"
)

func TestLayout_CopiedConfigIsReadOnlyAndNoDescriptorLeaks(t *testing.T) {
	expected, err := os.ReadFile("/etc/os-release")
	require.NoError(t, err)
	inheritedDescriptor, err := syscall.Open(t.TempDir(), syscall.O_RDONLY, 0) // it stays open across exec
	require.NoError(t, err)
	defer func() { _ = syscall.Close(inheritedDescriptor) }()
	// Nothing can be copied into a directory that the operator has mounted.
	for _, mounts := range [][]string{nil, {"/etc/ssl"}} {
		instance := sandboxtest.Open(t, sandboxtest.NewBackend(t),
			sandbox.Spec{Settings: config.Sandbox{Mounts: mounts}})
		actual, err := instance.ReadFile(t.Context(), "/etc/os-release", 1<<20)
		require.NoError(t, err)
		require.Equal(t, expected, actual)
		require.Error(t, instance.WriteFile(t.Context(), "/etc/hosts", nil))
		_, openDescriptors := sandboxtest.RunShell(t, instance, "ls /proc/$$/fd; :")
		require.Equal(t, "0\n1\n2\n", openDescriptors)
	}
}
