package external

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"samovar/internal/config"
	"samovar/internal/sandbox"
)

// locateOnPath finds a CLI on the daemon's PATH, or else leaves it to the sandbox's image.
func locateOnPath(name string, s config.Settings) (args, mounts []string, err error) {
	executablePath, err := exec.LookPath(name)
	switch isUsable := err == nil && runtime.GOOS == "linux"; {
	case isUsable:
		return resolveMounts(executablePath)
	case s.Sandbox.Image != "":
		return []string{name}, nil, nil
	}
	return nil, nil,
		fmt.Errorf(
			"the %s engine needs a Linux build of %s: put it on PATH, or set sandbox.image to an image that has it",
			s.Engine, name)
}

// resolveMounts returns a host program's real path, with the packages that npm installed beside it.
func resolveMounts(program string) (args, mounts []string, err error) {
	target, err := filepath.EvalSymlinks(program)
	if err != nil {
		return nil, nil, err
	}
	if prefix, _, ok := strings.Cut(target, "/node_modules/"); ok {
		return []string{sandbox.MapHostPath(target)}, []string{prefix + "/node_modules"}, nil
	}
	return []string{sandbox.MapHostPath(target)}, []string{target}, nil
}

type object = map[string]any

func (j *programRun) buildMCPConfig(kind string) object {
	return object{"type": kind, "url": j.url + "/mcp", "headers": object{"Authorization": "Bearer " + j.key}}
}

// encodeJSON is for values that are known to be JSON.
func encodeJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return append(data, '\n')
}
