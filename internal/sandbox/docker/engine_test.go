package docker

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/sandbox/hostfs"
)

func TestFindGuestExecutable_UsesSiblingForOtherArchitecture(t *testing.T) {
	testExecutable, err := os.Executable()
	require.NoError(t, err)
	siblingExecutable := filepath.Join(filepath.Dir(hostfs.ResolveSymlinks(testExecutable)), "samovar-linux-riscv64")
	_, err = findGuestExecutable("riscv64")
	require.ErrorContains(t, err, "GOARCH=riscv64 go build -o "+siblingExecutable)

	require.NoError(t, os.WriteFile(siblingExecutable, nil, 0o700))
	defer os.Remove(siblingExecutable)
	guest, err := findGuestExecutable("riscv64")
	require.NoError(t, err)
	require.Equal(t, siblingExecutable, guest)
}
