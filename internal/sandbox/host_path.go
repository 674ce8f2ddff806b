package sandbox

import "strings"

// MapHostPath returns the path of a mounted hostPath in a sandbox. It is the same path, unless that is inside Workdir.
func MapHostPath(hostPath string) string {
	if strings.HasPrefix(hostPath, Workdir+"/") {
		return "/host" + hostPath
	}
	return hostPath
}
