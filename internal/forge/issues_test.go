//go:build !unit

package forge_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
)

func TestGetUser_ResolvesLoginsAndRenames(t *testing.T) {
	ctx, bot := t.Context(), server.Bot
	require.Regexp(t, `^\d+\.\d+`, must(bot.GetVersion(ctx)))
	require.Equal(t, bot.ID, must(bot.GetCurrentUser(ctx)).ID)
	require.Equal(t, server.Author.ID, must(bot.GetUser(ctx, "AUTHOR")).ID)
	for _, login := range []string{"nobody", "../user", "..", "author?x=1"} {
		user, err := bot.GetUser(ctx, login)
		require.Error(t, err, "%s gave %v", login, user)
	}

	must(server.CreateAccount(ctx, "before", "all"))
	require.NoError(t,
		server.Admin.CallAPI(ctx, "POST", "/admin/users/before/rename", object{"new_username": "after"}, nil))
	_, err := bot.GetUser(ctx, "before")
	target, _ := forge.GetRenameTarget(err)
	require.Equal(t, "after", target, err)
}

func TestError_NamesFixForWrongTokenOrURL(t *testing.T) {
	ctx := t.Context()
	_, err := gitea.NewClient(server.URL, "wrong").GetCurrentUser(ctx)
	require.True(t, forge.IsAuth(err), err)
	require.ErrorContains(t, err, "rejected the token")

	_, err = must(server.Bot.WithScopes(ctx, "read:issue")).GetCurrentUser(ctx)
	require.True(t, forge.IsAuth(err), err)
	require.ErrorContains(t, err, "read:user")

	for _, address := range []string{
		strings.TrimSuffix(server.URL, "/git"), server.URL + "/maintainer/shop",
		strings.Replace(server.URL, "http", "https", 1),
	} {
		_, err = gitea.NewClient(address, server.Bot.Token).GetVersion(ctx)
		require.ErrorContains(t, err, "forge.url", address)
		require.False(t, forge.IsNotFound(err))
	}
}

func TestReader_ListsAllPages(t *testing.T) {
	ctx := t.Context()
	owner := must(server.CreateAccount(ctx, "lister", "all"))
	var repo string
	for i := range 4 {
		repo = must(server.CreateRepo(ctx, gitea.Repo{
			Name: fmt.Sprint("r", i), Owner: owner.Login, Writers: []*gitea.Account{},
		}))
	}
	require.Len(t, must(owner.ListRepos(ctx)), 4)
	for i := range 7 {
		label := must(owner.CreateLabel(ctx, repo, forge.Label{Name: fmt.Sprint("P", i), Color: "#2da44e"}))
		must(owner.CreateIssue(ctx, repo, "title", "", label.ID))
		must(owner.CreateComment(ctx, repo, 1, fmt.Sprint(i)))
	}
	require.NoError(t, owner.CallAPI(ctx, "PATCH", "/repos/"+repo+"/issues/7", object{"state": "closed"}, nil))

	require.Len(t, must(owner.ListLabels(ctx, repo)), 7)
	require.Len(t, must(owner.ListComments(ctx, repo, 1)), 7)
	require.Len(t, must(owner.ListTimeline(ctx, repo, 1)), 8)
	number := func(i forge.Issue) int64 { return i.Number }
	require.ElementsMatch(t, []int64{1, 2, 3, 4, 5, 6}, mapSlice(must(owner.ListIssues(ctx, repo, forge.Open)), number))
	require.Equal(t, []int64{3}, mapSlice(must(owner.ListIssues(ctx, repo, forge.All, "P2")), number))
	require.Empty(t, must(owner.ListIssues(ctx, repo, forge.All, "no such label")))

	east := time.FixedZone("", 3600)
	fullListing := must(owner.SearchIssues(ctx, owner.Login, forge.All, time.Now().Add(-time.Hour).In(east), 0))
	require.Len(t, fullListing.Items, 7)
	require.False(t, fullListing.Truncated)
	require.Equal(t, repo, fullListing.Items[0].Repository.FullName)
	require.WithinDuration(t, time.Now(), fullListing.Date, time.Minute)
	partialListing := must(owner.SearchIssues(ctx, owner.Login, forge.All, time.Time{}, 2))
	require.Equal(t, []any{6, 7, true}, []any{
		len(partialListing.Items), partialListing.Total, partialListing.Truncated,
	})
	require.Empty(t, must(owner.SearchIssues(ctx, "", forge.All, time.Now().Add(time.Hour), 0)).Items)

	t.Run("on a server that always pages timelines", func(t *testing.T) {
		pagingServer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(must(url.Parse(server.URL)))
			if !r.In.URL.Query().Has("page") {
				r.Out.URL.RawQuery += "&page=1"
			}
		}})
		defer pagingServer.Close()
		client := gitea.NewClient(pagingServer.URL, owner.Token)
		require.Len(t, must(client.ListTimeline(ctx, repo, 1)), 8)

		// Inline comments fill two of this server's pages, which come empty.
		reviewedRepo := createRepo(t, "reviewed")
		must(server.Bot.PushCommit(ctx, reviewedRepo, gitea.Change{
			Branch: "topic", Files: map[string]string{"new.txt": "new\n"},
		}))
		pull := must(server.Bot.CreatePull(ctx, reviewedRepo,
			forge.NewPull{Head: "topic", Base: "main", Title: "title"}))
		inlineComments := slices.Repeat([]forge.NewReviewComment{{Path: "new.txt", Line: 1, Body: "hm"}}, 8)
		must(server.Bot.CreateReview(ctx, reviewedRepo, pull.Number, forge.NewReview{
			State: forge.ReviewCommented, Body: "hm", Comments: inlineComments,
		}))
		lastComment := must(server.Bot.CreateComment(ctx, reviewedRepo, pull.Number, "last"))
		events := must(gitea.NewClient(pagingServer.URL, server.Bot.Token).ListTimeline(ctx, reviewedRepo, pull.Number))
		require.Equal(t, lastComment.ID, events[len(events)-1].ID)
	})
}

func TestClient_IssueLifecycle(t *testing.T) {
	ctx, bot, repo := t.Context(), server.Bot, createRepo(t, "life")
	issue := must(server.Author.CreateIssue(ctx, repo, "Fejl på forsiden", "<!-- x -->\r\nbody"))
	label := must(bot.CreateLabel(ctx, repo, forge.Label{Name: "go", Color: "#2da44e"}))
	for range 2 {
		require.NoError(t, bot.AddReaction(ctx, repo, issue.Number, "eyes"))
		require.NoError(t, server.Maintainer.AddLabel(ctx, repo, issue.Number, label.ID))
	}
	fetchedIssue := must(bot.GetIssue(ctx, repo, issue.Number))
	require.Equal(t, []any{"<!-- x -->\r\nbody", "author", forge.Open, true}, []any{
		fetchedIssue.Body, fetchedIssue.User.Login, fetchedIssue.State, fetchedIssue.HasLabel("GO"),
	})
	require.Nil(t, fetchedIssue.PullRequest)
	for range 2 {
		require.NoError(t, bot.RemoveLabel(ctx, repo, issue.Number, label.ID))
	}
	keptComment, deletedComment := must(bot.CreateComment(ctx, repo, issue.Number, "kept")),
		must(bot.CreateComment(ctx, repo, issue.Number, "gone"))
	require.NoError(t, bot.DeleteComment(ctx, repo, deletedComment.ID))
	require.NoError(t,
		server.Author.CallAPI(ctx, "PATCH", "/repos/"+repo+"/issues/1", object{"assignees": []string{"bot"}}, nil))

	events := must(bot.ListTimeline(ctx, repo, issue.Number))
	require.Equal(t,
		[]string{"label maintainer true", "label bot false", "comment bot false", "assignees author false"},
		mapSlice(events, func(e forge.Event) string {
			return fmt.Sprint(e.Type, " ", e.User.Login, " ", e.LabelAdded())
		}))
	require.Equal(t, label, *events[0].Label)
	require.Equal(t, keptComment.ID, events[2].ID)
	require.Equal(t, bot.ID, events[3].Assignee.ID)

	_, err := bot.ListTimeline(ctx, repo, 99)
	require.True(t, forge.IsNotFound(err), err)
	_, err = bot.CreateComment(ctx, repo, 99, "lost")
	require.True(t, forge.IsNotFound(err), err)

	require.NoError(t, server.Maintainer.CallAPI(ctx, "PATCH", "/repos/"+repo, object{"archived": true}, nil))
	_, err = bot.CreateComment(ctx, repo, issue.Number, "late")
	require.ErrorContains(t, err, "archived")
	require.False(t, forge.IsTransient(err))
}

func TestDownloadAttachment_EnforcesSizeAndRepository(t *testing.T) {
	ctx, bot, repo := t.Context(), server.Bot, createRepo(t, "attached")
	issue := must(server.Author.CreateIssue(ctx, repo, "title", ""))
	content := []byte("\x89PNG\r\n\x1a\n0123456789")
	asset := must(server.Author.UploadAttachment(ctx, repo, issue.Number, `skærm "1".png`, content))
	require.Equal(t, []forge.Asset{asset}, must(bot.GetIssue(ctx, repo, issue.Number)).Assets)
	require.Equal(t, content, must(bot.DownloadAttachment(ctx, repo, asset.UUID, int64(len(content)))))

	_, err := bot.DownloadAttachment(ctx, repo, asset.UUID, int64(len(content)-1))
	require.True(t, forge.IsTooLarge(err), err)
	_, err = bot.DownloadAttachment(ctx, createRepo(t, "unattached"), asset.UUID, 1000)
	require.True(t, forge.IsNotFound(err), "through another repository: %v", err)
	_, err = gitea.NewClient(server.URL, "").DownloadAttachment(ctx, repo, asset.UUID, 1<<20)
	require.True(t, forge.IsAuth(err), "the login page: %v", err)
}

func TestError_CarriesNewNameOfRenamedRepository(t *testing.T) {
	ctx, repo := t.Context(), createRepo(t, "old")
	must(server.Bot.CreateIssue(ctx, repo, "title", ""))
	asset := must(server.Bot.UploadAttachment(ctx, repo, 1, "a.png", []byte("x")))
	require.NoError(t, server.Maintainer.CallAPI(ctx, http.MethodPatch, "/repos/"+repo, object{"name": "new"}, nil))

	_, readErr := server.Bot.GetRepo(ctx, repo)
	_, writeErr := server.Bot.CreateComment(ctx, repo, 1, "text")
	_, download := server.Bot.DownloadAttachment(ctx, repo, asset.UUID, 10)
	for _, err := range []error{readErr, writeErr, download} {
		target, _ := forge.GetRenameTarget(err)
		require.Equal(t, "maintainer/new", target, err)
	}
}
