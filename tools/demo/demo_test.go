//go:build interop

package main

import (
	"context"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/product"
)

func TestInteropDemo_WaitsForEnterAndCleansUp(t *testing.T) {
	binary, err := product.Build(t.Context(), true)
	require.NoError(t, err)
	tempDir := t.TempDir()
	t.Setenv("TMPDIR", tempDir)
	var out product.Buffer
	enterPresses := make(chan struct{})
	d := &demo{
		screen: &screen{out: &out, width: 200}, binary: binary, keepRunning: true, enterPresses: enterPresses,
		// The user's own settings must not reach the demo's daemon.
		environ: []string{"GITEA_BASE_URL=not an address", "SAMOVAR_MODEL_URL=not an address"},
	}
	ctx, interruptDemo := context.WithTimeout(t.Context(), 10*time.Minute)
	demoEnded := make(chan struct{})
	go func() { defer close(demoEnded); err = d.run(ctx) }()
	defer func() { interruptDemo(); <-demoEnded }()
	awaitOutput := func(pattern string) []string {
		for {
			if submatches := regexp.MustCompile(pattern).FindStringSubmatch(out.String()); submatches != nil {
				return submatches
			}
			select {
			case <-demoEnded:
				t.Fatalf("the demo ended (%v) without printing %s:\n%s", err, pattern, out.String())
			case <-time.After(100 * time.Millisecond):
			}
		}
	}

	awaitOutput("Press Enter")
	require.NotContains(t, out.String(), "maintainer comments")
	enterPresses <- struct{}{}
	links := awaitOutput(`(?s)Still running.*Gitea +(http\S+).*Dashboard +(http\S+)\n`)[1:]
	requireEveryStage(t, out.String())
	require.Contains(t, out.String(), "The model is scripted")
	browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	for _, link := range links {
		page, err := browser.Get(link)
		require.NoError(t, err)
		require.NoError(t, page.Body.Close())
		require.Less(t, page.StatusCode, http.StatusBadRequest, link)
	}

	interruptDemo()
	<-demoEnded
	require.NoError(t, err)
	remainingEntries, err := os.ReadDir(tempDir)
	require.NoError(t, err)
	require.Empty(t, remainingEntries)
	for _, link := range links {
		_, err := browser.Get(link)
		require.Error(t, err, link)
	}
}

func requireEveryStage(t *testing.T, out string) {
	t.Helper()
	remainingOutput := out
	for _, expectedText := range []string{
		"[screenshot: checkout.png]", "OK sandbox", "read_file money.go", "Samovar proposes", "maintainer comments",
		"got €19.5, want €19.05", "The pull request is ready", "reviewer asks for changes", "money_test.go:13",
		"The gates pass again",
		"reviewer approves", "Pull request #2", "Closes #1", "fail on the old code",
		`+    return fmt.Sprintf("€%d.%02d"`, "whole euros",
	} {
		var found bool
		_, remainingOutput, found = strings.Cut(remainingOutput, expectedText)
		require.True(t, found, "%q is missing or out of order:\n%s", expectedText, out)
	}
}
