//go:build interop

package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/product"
	"samovar/internal/testkit/scripted"
)

// browserTab is a tab of a real Chromium.
type browserTab struct {
	*testEnv
	tab context.Context
	// problems collects script errors, content policy violations and requests that leave the dashboard.
	problems product.Buffer
}

func (c *webClient) openBrowser() *browserTab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*waitTimeout)
	allocator, stopAllocator := chromedp.NewExecAllocator(ctx, options...)
	tab, closeTab := chromedp.NewContext(allocator)
	c.t.Cleanup(func() { closeTab(); stopAllocator(); cancel() })
	b := &browserTab{testEnv: c.testEnv, tab: tab}
	require.NoError(c.t, chromedp.Listen(tab, func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			fmt.Fprintln(&b.problems, e.ExceptionDetails)
		case *log.EventEntryAdded:
			if e.Entry.Source != "network" {
				fmt.Fprintln(&b.problems, e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, c.base+"/") {
				fmt.Fprintln(&b.problems, "a request for", e.Request.URL)
			}
		}
	}))
	return b
}

func (b *browserTab) runActions(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.tab, steps...))
}

// waitForExpression waits for a JavaScript expression to be true, across navigations.
func (b *browserTab) waitForExpression(expression string) {
	b.t.Helper()
	b.waitUntil(expression, func() bool {
		condition, _ := chromedp.Run(b.tab, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return condition
	})
}

func (b *browserTab) waitForText(text string) {
	b.t.Helper()
	b.waitForExpression(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

func (b *browserTab) require(expression string) {
	b.t.Helper()
	condition, err := chromedp.Run(b.tab, chromedp.Evaluate[bool]("Boolean("+expression+")"))
	require.NoError(b.t, err)
	require.True(b.t, condition, expression)
}

func TestInteropDashboard_WorksInChromium(t *testing.T) {
	const markup = `<script>window.ran=1</script><img src=x onerror="window.ran=1">`
	prose := markup + "\n\n[link](javascript:window.ran=1) ![far](https://pictures.invalid/far.png) " +
		"<style>body{display:none}</style> <li id=\"step-9\">" + strings.Repeat("wide", 200)
	env := newTestEnv(t)
	env.Set("approval.required", false)
	secondScript, releaseSecond := blockUntilReleased(replyAlways(scripted.Reply{
		Text: "A second thought.", Calls: []scripted.Call{{Name: "shell", Args: object{"command": "true"}}},
	}))
	lastScript, releaseLast := blockUntilReleased(
		replyAlways(newChangeReply(markup, map[string]string{"total.sh": fixedTotal, "<b>.js": markup + "\n"})))
	defer releaseSecond()
	defer releaseLast()
	env.model.SetScript(func(r scripted.Request) scripted.Reply {
		return []scripted.Script{
			replyAlways(scripted.Reply{
				Text: prose, Calls: []scripted.Call{{Name: "shell", Args: object{"command": "echo '" + markup + "'"}}},
			}), secondScript, lastScript,
		}[min(r.Turn, 2)](r)
	})
	daemon := env.startDaemon()
	c := env.newWebClient(daemon)
	b := c.openBrowser()
	b.runActions(chromedp.Navigate(c.base))
	b.waitForText("samovar dashboard")
	b.runActions(chromedp.Navigate(c.link))
	b.waitForText("Ready for a first issue")
	b.require(`location.search === "" && document.cookie === ""`)

	// The board, and then the transcript, change without a reload.
	// The daemon is paused, because a file attached after its first read is an edit, which needs a proposal.
	require.NoError(t, daemon.Cmd.Process.Signal(syscall.SIGSTOP))
	issue := env.createIssue(env.Author, markup, prose)
	_, err := env.Author.UploadAttachment(env.ctx, env.repo, issue, "shot.png", encodePicture(t, 64))
	require.NoError(t, daemon.Cmd.Process.Signal(syscall.SIGCONT))
	require.NoError(t, err)
	b.waitForText("Watch live")
	b.runActions(chromedp.Click("a.session-link"))
	b.waitForExpression(`document.querySelector("#fold-1 pre")`)
	b.runActions(chromedp.Click("#fold-1 summary"))
	releaseSecond()
	b.waitForText("A second thought.")
	b.require(`document.querySelector("#fold-1").open && !document.querySelector("#fold-3").open && ` +
		`document.querySelectorAll("#steps > li").length === 4`)

	b.require(`window.confirm = () => true`)
	b.runActions(chromedp.Click("button.danger"))
	b.waitForText("Retry")
	releaseLast()
	b.runActions(chromedp.Click("button.primary"))
	env.waitForCommentKinds(issue, "failure pr_ready")
	b.waitForText("Done")
	b.runActions(chromedp.Click("td a.name"))
	b.waitForText("<b>.js")
	b.waitForExpression(`document.querySelector(".screenshots img").naturalWidth === 64`)
	session, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("location.pathname"))
	require.NoError(t, err)

	for _, path := range []string{session, "/", "/sessions", "/backlog", "/spend", "/health"} {
		b.runActions(chromedp.EmulateViewport(360, 700), chromedp.Navigate(c.base+path))
		b.require(`!window.ran && !document.querySelector("main script, main style, [onerror], a[href^=javascript]")`)
		b.require(`document.documentElement.scrollWidth <= innerWidth`)
	}
	require.Empty(t, b.problems.String())

	require.Zero(t, daemon.Signal(syscall.SIGTERM))
	b.waitForText("Samovar is not responding")
}
