package workspace

import (
	"context"
	"fmt"
	"strings"
	"time"

	"samovar/internal/project"
	"samovar/internal/sandbox"
	"samovar/internal/text"
)

const (
	// testDataDirs hold fixtures, whose names may match those of tools' temporary files.
	testDataDirs = "testdata test-data test_data fixtures __fixtures__"
	// patchAndObjectFiles are left by patch and by compilers. Unlike a cache, one can be part of a change.
	patchAndObjectFiles = "*.o *.orig *.rej"

	maxStagedListBytes = 1 << 20
	stagedListTimeout  = 30 * time.Second
)

// getCachePatterns returns the ignore patterns for the files that tools generate, whose omission is not reported.
func getCachePatterns(settings project.Project) string {
	return strings.Join(settings.ListIgnorePatterns(), "\n") + "\n"
}

// getDefaultIgnorePatterns returns the patterns that are excluded from a change even without a .gitignore.
func getDefaultIgnorePatterns(settings project.Project) string {
	return getCachePatterns(settings) + strings.ReplaceAll(patchAndObjectFiles, " ", "\n") + "\n" +
		negateInTestData(patchAndObjectFiles)
}

// negateInTestData returns ignore patterns that cancel the given ones inside testDataDirs.
func negateInTestData(patterns string) string {
	var negatedPatterns strings.Builder
	for dir := range strings.FieldsSeq(testDataDirs) {
		for pattern := range strings.FieldsSeq(patterns) {
			negatedPatterns.WriteString("!**/" + dir + "/**/" + pattern + "\n")
		}
	}
	return negatedPatterns.String()
}

// ListOmitted returns the paths that were written in the sandbox and that [Workspace.StoreTree] leaves
// out, such as ignored files and files in a submodule. Tools' caches are not listed.
func (w *Workspace) ListOmitted(ctx context.Context) ([]string, error) {
	baseline, err := w.getBaseline(ctx)
	if err != nil {
		return nil, err
	}
	fixturePatterns := project.CollectFromToolchains(func(t *project.Toolchain) []string { return t.FixturePatterns })
	unreportedPatterns := getCachePatterns(w.request.Project) + negateInTestData(strings.Join(fixturePatterns, " "))
	// Usually nothing is omitted, and then git need not run.
	if omittedPaths, err := w.Sandbox.ListOmitted(ctx, baseline, nil, unreportedPatterns); err != nil ||
		len(omittedPaths) == 0 {
		return nil, err
	}
	stagedPaths, err := w.listStaged(ctx)
	if err != nil {
		return nil, err
	}
	return w.Sandbox.ListOmitted(ctx, baseline, stagedPaths, unreportedPatterns)
}

// listStaged returns the files that git in the sandbox has in its index and the request's Head
// lacks. Those include what `git add -f` has added. It is empty if git fails or the image has none.
func (w *Workspace) listStaged(ctx context.Context) ([]string, error) {
	listCtx, cancel := context.WithTimeout(ctx, stagedListTimeout)
	defer cancel()
	listing := text.BoundedBuffer{
		HeadBytes:   maxStagedListBytes,
		OverflowErr: fmt.Errorf("the list of staged files is %w", sandbox.ErrTooLarge),
	}
	const script = `exec git diff-index --cached --name-only --no-renames --diff-filter=A -z "$0" --`
	_, err := w.Sandbox.Run(listCtx, sandbox.Command{
		Args: []string{"/bin/sh", "-c", script, w.request.Head}, Stdout: &listing,
	})
	if err != nil && (ctx.Err() != nil || listCtx.Err() == nil) {
		return nil, asChangeError(err)
	}
	return strings.FieldsFunc(string(listing.Head()), func(r rune) bool { return r == 0 }), nil
}
