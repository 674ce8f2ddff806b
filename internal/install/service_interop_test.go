//go:build interop

package install

import (
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInteropSystemd_AcceptsUnit(t *testing.T) {
	s := newEchoService(t)
	unit, err := s.BuildDefinition("linux")
	require.NoError(t, err)
	require.NoError(t, s.Install(t.Context(), unit, io.Discard))
	verifyUnit := func() (string, error) {
		cmd := exec.CommandContext(t.Context(), "systemd-analyze", "--user", "verify", unit.Path)
		cmd.Env = []string{"HOME=" + s.Home, "XDG_RUNTIME_DIR=" + t.TempDir()}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	out, err := verifyUnit()
	require.NoError(t, err, out)
	require.NotContains(t, out, "samovar.service")

	require.NoError(t, os.Remove(s.Program))
	out, _ = verifyUnit()
	require.Contains(t, out, s.Program+" is not executable", "systemd reads the program's path as it was meant")
}
