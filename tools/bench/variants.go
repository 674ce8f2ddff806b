package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/product"
	"samovar/internal/testkit/sandboxtest"
)

// measureVariant measures the main job with other settings.
func (b *bench) measureVariant(measureName string, configureInstall func(*product.Install), subjects ...benchRepo) {
	for _, s := range subjects {
		repo, in := b.createRepo(fmt.Sprint(s.name, len(b.cleanups)), s.files), b.newInstallation()
		configureInstall(in)
		d := b.startDaemon(in)
		printRow(measureName+", "+s.name, b.repeatRuns(d, repo, func() {}).String(), "", "")
		d.stop()
	}
}

func prependPath(in *product.Install, dir string) {
	in.Env = append(in.Env, "PATH="+dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func (b *bench) measureEngines() {
	for _, engine := range []string{"claude-code", "opencode"} {
		b.measureVariant("Engine "+engine, func(in *product.Install) {
			in.Set("engine", engine)
			prependPath(in, b.clis)
		}, newTinyRepo(), newLargeRepo())
	}
}

// measureWithoutOverlay has a bwrap that, like those before 0.11, does not know overlays.
func (b *bench) measureWithoutOverlay() {
	dir := b.createTempDir()
	script := fmt.Sprintf("#!/bin/sh\ncase \"$*\" in *--overlay-src*) exit 1;; esac\nexec %q \"$@\"\n",
		must(exec.LookPath("bwrap")))
	abortOnError(os.WriteFile(filepath.Join(dir, "bwrap"), []byte(script), 0o755))
	b.measureVariant("Bubblewrap without overlays", func(in *product.Install) { prependPath(in, dir) }, newTinyRepo(),
		newLargeRepo())
}

// measureDocker starts an engine of its own, which takes root and scripts/interop/docker.sh.
func (b *bench) measureDocker() {
	const image = "samovar-bench"
	engine := sandboxtest.StartDocker(testingAdapter{bench: b})
	engine.ImportImage(testingAdapter{bench: b}, image)
	b.measureVariant("Docker", func(in *product.Install) {
		in.Set("sandbox", object{"kind": "docker", "image": image})
		in.Env = append(in.Env, "DOCKER_HOST="+engine.Host)
	}, newTinyRepo(), newLargeRepo())
}

// testingAdapter implements the part of testing.TB that sandboxtest.StartDocker uses.
type testingAdapter struct {
	testing.TB
	bench *bench
}

func (t testingAdapter) Helper()                           {}
func (t testingAdapter) Name() string                      { return "bench" }
func (t testingAdapter) Context() context.Context          { return t.bench.ctx }
func (t testingAdapter) TempDir() string                   { return t.bench.createTempDir() }
func (t testingAdapter) Errorf(format string, args ...any) { abortUnless(false, format, args...) }
func (t testingAdapter) Fatalf(format string, args ...any) { abortUnless(false, format, args...) }
func (t testingAdapter) Cleanup(f func())                  { t.bench.addCleanup(func() { _ = runRecovering(f) }) }

// measureFirstClone gives each run a new installation, which has to fetch and check out everything.
func (b *bench) measureFirstClone() {
	for _, s := range []benchRepo{newTinyRepo(), newLargeRepo()} {
		repo := b.createRepo(s.name, s.files)
		var allTimings timingSeries
		for range b.runs {
			in := b.newInstallation()
			d := b.startDaemon(in)
			allTimings.add(b.timeIssue(d, repo, func() {}))
			d.stop()
			b.closeAll(repo)
			abortOnError(os.RemoveAll(in.Home))
		}
		printRow("First use of a repository, "+s.name, allTimings.String(), "", "")
	}
}

// measureMovedBase pushes a commit to the base before each step.
func (b *bench) measureMovedBase() {
	repo := b.createRepo("large", newLargeRepo().files)
	allTimings := b.repeatRuns(b.startDaemon(b.newInstallation()), repo, func() {
		must(b.Maintainer.PushCommit(b.ctx, repo,
			gitea.Change{Files: map[string]string{"net/http/notes.txt": generateFixedScript()}}))
	})
	printRow("The base has moved by a commit, large", allTimings.String(), "", "")
}
