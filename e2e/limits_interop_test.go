//go:build interop

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"samovar/internal/attachment"
	"samovar/internal/testkit/faults"
	"samovar/internal/testkit/gitea"
	"samovar/internal/testkit/product"
	"samovar/internal/testkit/scripted"
	"samovar/internal/thread"
)

// limitMemory runs the static build with at most 512 MiB of data, past which it would crash.
// It returns the arguments that go before Samovar's own.
func (env *testEnv) limitMemory() []string {
	staticBinary, err := product.Build(env.ctx, false)
	require.NoError(env.t, err)
	env.Binary, err = exec.LookPath("prlimit")
	require.NoError(env.t, err)
	return []string{"--data=536870912", staticBinary}
}

func TestInteropLimits_OversizedPostsFitMemoryLimit(t *testing.T) {
	env := newTestEnv(t)
	// Gitea takes seconds to store a post of 9 MiB, so the proxy enlarges the posts.
	const hugePlaceholder = "A long log."
	placeholderExpander := strings.NewReplacer(hugePlaceholder, strings.Repeat(`A line of a log.\n`, 9<<20/17))
	env.startForgeProxy().SetFault(func(c *faults.Call) {
		answer := c.Forward()
		if strings.Contains(c.URL.Path, "/api/") {
			answer.Header().Del("Content-Length")
			answer.Body = bytes.NewBufferString(placeholderExpander.Replace(answer.Body.String()))
		}
		c.Reply(answer)
	})
	var descriptions []int64
	for range 4 {
		descriptions = append(descriptions, env.createIssue(env.Author, "A log", hugePlaceholder))
	}
	floodedIssue, defaultFaults := env.createBugIssue(), env.createBugIssue()
	for range 4 {
		env.postComment(env.Author, floodedIssue, hugePlaceholder)
	}

	limitPrefix := env.limitMemory()
	var printedOutput string
	for _, command := range [][]string{{"run", "--once"}, {"scan"}} {
		p := env.startCommand(append(limitPrefix, command...)...)
		require.Zero(t, p.Wait())
		state := p.Cmd.ProcessState
		t.Logf("%v: %s of CPU", command, state.UserTime()+state.SystemTime())
		printedOutput = p.Output()
	}
	require.Equal(t, 4, strings.Count(printedOutput, "its description is larger than 1 MiB"))
	require.Contains(t, printedOutput, "its comments are larger than 32 MiB")
	for _, issue := range descriptions {
		env.requireCommentKinds(issue, "too_large")
	}
	env.requireCommentKinds(defaultFaults, "proposal")
	require.Len(t, env.model.Requests(), 1)
}

// runWithMemoryLimit runs once under the memory cap.
func (env *testEnv) runWithMemoryLimit() {
	env.t.Helper()
	p := env.startCommand(append(env.limitMemory(), "run", "--once")...)
	require.Zero(env.t, p.Wait())
	env.t.Logf("%s of CPU", p.Cmd.ProcessState.UserTime()+p.Cmd.ProcessState.SystemTime())
}

func TestInteropLimits_ImagesFitMemoryLimit(t *testing.T) {
	env := newTestEnv(t)
	encodeImage := func(picture image.Image) []byte {
		var out bytes.Buffer
		require.NoError(t, (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, picture))
		return out.Bytes()
	}
	// Two issues, since both workers may decode at once.
	largestImage := encodeImage(image.NewNRGBA(image.Rect(0, 0, 7000, 7000)))
	oversizedImage := encodeImage(image.NewPaletted(image.Rect(0, 0, 7100, 7100), color.Palette{color.White}))
	issues := []int64{env.createBugIssue(), env.createBugIssue()}
	for name, data := range map[string][]byte{
		"largest.png": largestImage, "vast.png": oversizedImage,
		"heavy.png": append(largestImage, make([]byte, attachment.MaxBytes)...),
	} {
		for _, issue := range issues {
			_, err := env.Author.UploadAttachment(env.ctx, env.repo, issue, name, data)
			require.NoError(t, err)
		}
	}
	env.runWithMemoryLimit()
	for i, issue := range issues {
		env.requireCommentKinds(issue, "proposal")
		require.Regexp(t, `(?s)vast.*heavy|heavy.*vast`, env.getLastBotComment(issue).Body)
		require.Len(t, env.model.Requests()[i].Images, 1)
	}
}

func TestInteropLimits_LongThreadFitsMemoryLimit(t *testing.T) {
	env := newTestEnv(t)
	issue := env.createBugIssue()
	env.postComment(env.Author, issue, "Again.")
	// Gitea would take minutes to store the comments, so the proxy repeats the first.
	env.startForgeProxy().SetFault(func(c *faults.Call) {
		answer := c.Forward()
		if strings.HasSuffix(c.URL.Path, "/timeline") {
			var events []object
			assert.NoError(t, json.NewDecoder(answer.Body).Decode(&events))
			for i := range 2 * thread.MaxEvents {
				events = append(events, maps.Clone(events[0]))
				events[len(events)-1]["id"] = -1 - i
			}
			answer.Header().Del("Content-Length")
			assert.NoError(t, json.NewEncoder(answer.Body).Encode(events))
		}
		c.Reply(answer)
	})
	env.runWithMemoryLimit()
	env.requireCommentKinds(issue, "too_large")
	require.Empty(t, env.model.Requests())
}

func TestInteropLimits_LargeDiffFitsMemoryLimit(t *testing.T) {
	env := newTestEnv(t).withReviewer()
	env.Set("approval.required", false)
	const lines = 700_000
	line := strings.Repeat("long ", 11)
	env.model.SetScript(routeByTool("submit_change",
		scripted.Steps(scripted.CallTool("shell",
			object{"command": fmt.Sprintf("yes %s | head -n %d >log.txt", line, lines)}), fixReply)))
	issue := env.createBugIssue()
	env.pushCommit(env.Author, gitea.Change{
		Branch: "log", Files: map[string]string{"log.txt": strings.Repeat(line+"\n", lines)},
	})
	pull := env.openPull(env.Author, "log", "Add the log")
	env.runWithMemoryLimit()
	env.requireCommentKinds(issue, "failure")
	require.Contains(t, env.getLastBotComment(issue).Body, "larger than 32 MiB")
	require.Len(t, env.listReviewsBy(env.Reviewer, pull), 1)
	require.Less(t, len(env.getLastPrompt("submit_review")), 100_000)
}

func TestInteropLimits_RejectOversizedWebhook(t *testing.T) {
	env := newTestEnv(t)
	env.Set("forge.webhook_secret", "secret-of-the-hook")
	daemon := env.startCommand(append(env.limitMemory(), "run")...)
	env.waitUntil("the port", func() bool { return strings.Contains(daemon.Output(), "running") })
	_, outputSuffix, _ := strings.Cut(daemon.Output(), "address=")
	zeros, err := os.Open("/dev/zero")
	require.NoError(t, err)
	defer zeros.Close()
	endlessRequest, err := http.NewRequestWithContext(env.ctx, http.MethodPost,
		"http://"+strings.Fields(outputSuffix)[0]+"/webhook",
		zeros)
	require.NoError(t, err)
	resp, err := http.DefaultClient.Do(endlessRequest)
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Equal(t, http.StatusRequestEntityTooLarge, resp.StatusCode)
	env.waitForCommentKinds(env.createBugIssue(), "proposal")
}
