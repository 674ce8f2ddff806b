//go:build !unit

package text_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
	"samovar/internal/text"
)

// Each test first verifies that the unsanitized text has its effect on Gitea.
func TestSanitize_HasNoSideEffectsOnGitea(t *testing.T) {
	server := gitea.New(t, gitea.Options{})
	for name, test := range map[string]func(*testing.T, testRepository){
		"rendering": testRendering, "notifications": testNotifications, "closing": testClosing,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo, err := server.CreateRepo(t.Context(), gitea.Repo{
				Name: name, Public: true, Files: map[string]string{"a": "a"},
			})
			require.NoError(t, err)
			test(t, testRepository{server, repo})
		})
	}
}

type testRepository struct {
	*gitea.Server
	repo string
}

func (r testRepository) renderMarkdown(t testing.TB, markdown string) *html.Node {
	body, err := json.Marshal(map[string]string{"Text": markdown, "Mode": "comment", "Context": "/" + r.repo})
	require.NoError(t, err)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, r.URL+"/api/v1/markdown",
		bytes.NewReader(body))
	require.NoError(t, err)
	req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"token " + r.Maintainer.Token}}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	require.Equal(t, http.StatusOK, resp.StatusCode)
	page, err := html.Parse(io.MultiReader(strings.NewReader("<body>"), resp.Body))
	require.NoError(t, err)
	return page
}

// getVisibleText returns the text of a page, except what a browser or the page's scripts hide.
func getVisibleText(node *html.Node) (visibleText string) {
	if node.Type == html.TextNode {
		return node.Data
	}
	if slices.Contains([]string{"video", "svg", "rp"}, node.Data) ||
		slices.ContainsFunc(node.Attr, func(a html.Attribute) bool {
			return a.Key == "style" || strings.Contains(a.Val, "language-math") ||
				strings.Contains(a.Val, "language-mermaid")
		}) {
		return ""
	}
	for child := range node.ChildNodes() {
		visibleText += getVisibleText(child)
	}
	return visibleText
}

func loadsMedia(page *html.Node) bool {
	return slices.ContainsFunc(slices.Collect(page.Descendants()), func(node *html.Node) bool {
		return node.Type == html.ElementNode && (node.Data == "img" || node.Data == "video")
	})
}

// isSelfContained reports whether markdown leaves the following paragraph of a comment intact.
func (r testRepository) isSelfContained(t testing.TB, markdown string) bool {
	for node := range r.renderMarkdown(t, "Before\n\n"+markdown+"\n\nAfter").Descendants() {
		if node.Data == "p" && node.Parent.Data == "body" && node.FirstChild != nil && node.FirstChild.Data == "After" {
			return true
		}
	}
	return false
}

func testRendering(t *testing.T, input testRepository) {
	for _, markdown := range hiddenTextSamples {
		assert.NotContains(t, getVisibleText(input.renderMarkdown(t, markdown)), "SECRET", "%q", markdown)
		sanitizedMarkdown := text.SanitizeMarkdown(markdown, nil)
		assert.Equal(t, strings.Contains(sanitizedMarkdown, "SECRET"),
			strings.Contains(getVisibleText(input.renderMarkdown(t, sanitizedMarkdown)), "SECRET"), "%q", markdown)
	}
	for _, markdown := range mediaSamples {
		assert.True(t, loadsMedia(input.renderMarkdown(t, markdown)), "%q", markdown)
		assert.False(t, loadsMedia(input.renderMarkdown(t, text.SanitizeMarkdown(markdown, nil))), "%q", markdown)
	}
	for _, markdown := range unclosedSamples {
		assert.False(t, input.isSelfContained(t, markdown), "%q", markdown)
	}
	for _, markdown := range listAdversarialSamples() {
		assert.True(t, input.isSelfContained(t, text.SanitizeMarkdown(markdown, nil)), "%q", markdown)
	}
	ordinaryText := "Map<K, V> costs $5 or $6 [sic]: vec![1], a[i](x), {a=b} &copy; ~~~ `"
	assert.Equal(t, ordinaryText,
		strings.TrimSpace(getVisibleText(input.renderMarkdown(t, text.SanitizeMarkdown(ordinaryText, nil)))))
}

func (r testRepository) createIssue(t testing.TB, title, body string) int64 {
	issue, err := r.Bot.CreateIssue(t.Context(), r.repo, title, body)
	require.NoError(t, err)
	return issue.Number
}

// listMentions returns the issues in which Gitea has recorded a mention of login. Gitea records it synchronously, and
// notifies later.
func (r testRepository) listMentions(t testing.TB, login string) (numbers []int64) {
	var issues []forge.Issue
	require.NoError(t, r.Bot.CallAPI(t.Context(), http.MethodGet,
		"/repos/"+r.repo+"/issues?limit=50&mentioned_by="+login, nil, &issues))
	for _, issue := range issues {
		numbers = append(numbers, issue.Number)
	}
	return numbers
}

func testNotifications(t *testing.T, input testRepository) {
	sanitizedIssue := input.createIssue(t, text.SanitizePlain("Ask @outsider"),
		text.SanitizeMarkdown("Thanks, **@author**!", notifiableLogins))
	var raw []int64
	for _, markdown := range mentionSamples {
		_, err := input.Bot.CreateComment(t.Context(), input.repo, sanitizedIssue,
			text.SanitizeMarkdown(markdown, notifiableLogins))
		require.NoError(t, err)
		raw = append(raw, input.createIssue(t, "raw", markdown))
		require.ElementsMatch(t, raw, input.listMentions(t, input.Untrusted.Login), "%q", markdown)
	}
	assert.Equal(t, []int64{sanitizedIssue}, input.listMentions(t, input.Author.Login))

	var notifications []struct{ Subject struct{ Title string } }
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.NoError(c, input.Untrusted.CallAPI(t.Context(), http.MethodGet,
			"/repos/"+input.repo+"/notifications?limit=50", nil, &notifications))
		require.GreaterOrEqual(c, len(notifications), len(raw))
	}, time.Minute, 50*time.Millisecond)
	for _, notification := range notifications {
		assert.Equal(t, "raw", notification.Subject.Title)
	}
}

func testClosing(t *testing.T, input testRepository) {
	ctx := t.Context()
	fillPlaceholders := func(markdown string, issue int64) string {
		// In Markdown, this version acts on an address only if its path starts with two slashes.
		return strings.NewReplacer("ISSUE", strconv.FormatInt(issue, 10), "REPO", input.repo, "ADDRESS",
			input.URL+"//"+input.repo).Replace(markdown)
	}
	// Each raw form closes its own issue. The sanitized forms all refer to one issue, which must stay open.
	openIssue := input.createIssue(t, "spared", "")
	var title, body, comment, message string
	for _, markdown := range closingSamples {
		body += fillPlaceholders(markdown, input.createIssue(t, markdown, "")) + "\n\nand\n\n"
		comment += text.SanitizeMarkdown(fillPlaceholders(markdown, openIssue), nil) + "\n\nand\n\n"
		message += text.SanitizePlain(fillPlaceholders(markdown, openIssue)) + "\n"
	}
	title = fillPlaceholders("Fixes #ISSUE, ",
		input.createIssue(t, "title", "")) + text.SanitizePlain(fillPlaceholders("fixes #ISSUE", openIssue))
	body += comment + text.SanitizeMarkdown(fillPlaceholders("```\n// fixes #ISSUE\n```", openIssue), nil)
	comment += fillPlaceholders("Fixes #ISSUE", input.createIssue(t, "comment", ""))
	byAddress := "Fixes " + input.URL + "/" + input.repo + "/issues/ISSUE\n"
	message += fillPlaceholders(byAddress,
		input.createIssue(t, "address", "")) + text.SanitizePlain(fillPlaceholders(byAddress, openIssue))
	timedIssue, untimedIssue := input.createIssue(t, "timed", ""), input.createIssue(t, "untimed", "")
	message += fillPlaceholders("Fixes #ISSUE @1h\n", timedIssue) + fillPlaceholders("Fixes #ISSUE ",
		untimedIssue) + text.SanitizePlain("@1h")

	_, err := input.Bot.PushCommit(ctx, input.repo, gitea.Change{
		Branch: "work", Message: message, Files: map[string]string{"a": "b"},
	})
	require.NoError(t, err)
	pull, err := input.Bot.CreatePull(ctx, input.repo, forge.NewPull{
		Head: "work", Base: "main", Title: title, Body: body,
	})
	require.NoError(t, err)
	_, err = input.Bot.CreateComment(ctx, input.repo, pull.Number, comment)
	require.NoError(t, err)
	// The merge form proposes the sanitized part of the body as the commit message.
	merge := map[string]string{"Do": "merge", "MergeMessageField": body[strings.Index(body, "Fixes issue"):] + "\n" +
		fillPlaceholders("```\n// fixes #ISSUE\n```", input.createIssue(t, "code", ""))}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.NoError(c, input.Maintainer.CallAPI(ctx, http.MethodPost,
			fmt.Sprintf("/repos/%s/pulls/%d/merge", input.repo, pull.Number), merge, nil))
	}, time.Minute, 100*time.Millisecond)

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var openIssues []forge.Issue
		require.NoError(c,
			input.Bot.CallAPI(ctx, http.MethodGet, "/repos/"+input.repo+"/issues?type=issues", nil, &openIssues))
		var titles []string
		for _, issue := range openIssues {
			titles = append(titles, issue.Title)
		}
		require.Equal(c, []string{"spared"}, titles)
	}, time.Minute, 100*time.Millisecond)
	for issue, expected := range map[int64]int{timedIssue: 1, untimedIssue: 0} {
		var trackedTimes []any
		require.NoError(t, input.Maintainer.CallAPI(ctx, http.MethodGet,
			fmt.Sprintf("/repos/%s/issues/%d/times", input.repo, issue), nil, &trackedTimes))
		assert.Len(t, trackedTimes, expected)
	}
}

func TestSanitize_NeutralizesConfiguredClosingKeywords(t *testing.T) {
	server := gitea.New(t, gitea.Options{CloseKeywords: "lukker,løser"})
	ctx := t.Context()
	repo, err := server.CreateRepo(ctx, gitea.Repo{Name: "keywords", Files: map[string]string{"a": "a"}})
	require.NoError(t, err)
	input := testRepository{server, repo}
	openIssue := input.createIssue(t, "spared", "")
	formatClosing := func(issue int64) string {
		return fmt.Sprintf("Lukker #%[1]d og (løser: %[2]s#%[1]d) **lukker #%[1]d** lukker #%[1]d", issue, repo)
	}
	plainText := text.SanitizePlain(formatClosing(openIssue))

	// Each location also has a raw text, which closes its own issue.
	message := formatClosing(input.createIssue(t, "message", "")) + "\n\n" + plainText
	_, err = input.Bot.PushCommit(ctx, repo, gitea.Change{
		Branch: "work", Message: message, Files: map[string]string{"a": "b"},
	})
	require.NoError(t, err)
	pull, err := input.Bot.CreatePull(ctx, repo, forge.NewPull{
		Head: "work", Base: "main", Title: fmt.Sprintf("Lukker #%d %s", input.createIssue(t, "title", ""), plainText),
		Body: formatClosing(input.createIssue(t, "body", "")) + "\n\n" +
			text.SanitizeMarkdown(formatClosing(openIssue), nil),
	})
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		path := fmt.Sprintf("/repos/%s/pulls/%d/merge", repo, pull.Number)
		require.NoError(c, input.Maintainer.CallAPI(ctx, http.MethodPost, path, map[string]string{"Do": "merge"}, nil))
	}, time.Minute, 100*time.Millisecond)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		openIssues, err := input.Bot.ListIssues(ctx, repo, forge.Open)
		require.NoError(c, err)
		require.Len(c, openIssues, 1)
		require.Equal(c, openIssue, openIssues[0].Number)
	}, time.Minute, 100*time.Millisecond)
}
