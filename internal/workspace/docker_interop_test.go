//go:build interop

package workspace_test

import (
	"testing"

	"samovar/internal/config"
	"samovar/internal/testkit/sandboxtest"
)

func TestInteropOpen_ExposesOnlyReachableObjectsInDocker(t *testing.T) {
	engine := sandboxtest.StartDocker(t)
	engine.ImportImage(t, "with-git", "git")
	t.Setenv("DOCKER_HOST", engine.Host)
	f := newFixture(t)
	f.sandbox = config.Sandbox{Kind: "docker", Image: "with-git"}
	verifyObjectVisibility(f)
}
