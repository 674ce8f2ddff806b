package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/thread"
)

func TestLimits_ReportOversizedPost(t *testing.T) {
	env := newTestEnv(t)
	hugeBody := strings.Repeat("x", thread.MaxPostBytes+1)
	description, comment := env.createIssue(env.Author, "A log", hugeBody), env.createBugIssue()
	env.postComment(env.Author, comment, hugeBody)
	env.runOnce()
	env.requireCommentKinds(description, "too_large")
	require.Contains(t, env.getLastBotComment(description).Body, "larger than 1 MiB")
	env.requireCommentKinds(comment, "proposal too_large")
	require.Len(t, env.model.Requests(), 1)
	require.NotContains(t, env.getLastPrompt(""), "xxxx")
}
