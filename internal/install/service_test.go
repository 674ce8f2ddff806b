package install

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const specialCharacters = "two words \"quoted\" 'single' $HOME `id` \\n %h <&>\nsecond line"

// newEchoService returns a service whose program prints its arguments and variables. Its path has special characters.
func newEchoService(t *testing.T) Service {
	home := filepath.Join(t.TempDir(), "a home, 100% & $more")
	s := Service{
		Home: home, Program: filepath.Join(home, "samovar"), Flags: []string{"--config", specialCharacters},
		Variables: []string{"KEY=" + specialCharacters},
	}
	require.NoError(t, os.Mkdir(home, 0o700))
	require.NoError(t, os.WriteFile(s.Program,
		[]byte("#!/bin/sh\nprintf '%s|' \"$@\" \"$KEY\" \"$NOT_CARRIED\"\nexit ${STATUS:-0}\n"), 0o700))
	return s
}

func TestLaunchdAgent_PassesVariablesToDaemon(t *testing.T) {
	t.Setenv("NOT_CARRIED", "leaked")
	s := newEchoService(t)
	agent, err := s.BuildDefinition("darwin")
	require.NoError(t, err)
	var report strings.Builder
	require.NoError(t, s.Install(t.Context(), agent, &report))
	require.Equal(t, "doctor|--config|"+specialCharacters+"|"+specialCharacters+"||", report.String())

	writtenPlist, err := os.ReadFile(filepath.Join(s.Home, "Library/LaunchAgents/samovar.plist"))
	require.NoError(t, err)
	var plist struct {
		Arguments []string `xml:"dict>array>string"`
	}
	require.NoError(t, xml.Unmarshal(writtenPlist, &plist))
	start := exec.CommandContext(t.Context(), plist.Arguments[0], plist.Arguments[1:]...)
	start.Env = []string{}
	out, err := start.Output()
	require.NoError(t, err)
	require.Equal(t, "run|--config|"+specialCharacters+"|"+specialCharacters+"||", string(out))
}

func TestServiceInstall_WritesFirstInstallIfDoctorFails(t *testing.T) {
	s := newEchoService(t)
	s.Variables = []string{"STATUS=1"}
	unit, err := s.BuildDefinition("linux")
	require.NoError(t, err)
	require.ErrorIs(t, s.Install(t.Context(), unit, &strings.Builder{}), ErrUnhealthy)
	require.FileExists(t, unit.Path)
	require.FileExists(t, EnvFilePath(s.Home))
}
