package main

import (
	"context"
	"embed"
	"fmt"
	"strings"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
)

// The files end in .txt so that Go tools do not take them for a part of this module.
//
//go:embed all:teashop
var teashopFiles embed.FS

const (
	issueTitle = "Checkout shows the wrong total"
	issueBody  = "A customer sent this. The card was charged the right amount, but the page says 45 cents more. " +
		"Most baskets look fine."
)

func createTeashop(ctx context.Context, server *gitea.Server) (repo string, err error) {
	entries, err := teashopFiles.ReadDir("teashop")
	if err != nil {
		return "", err
	}
	files := map[string]string{}
	for _, entry := range entries {
		content, err := teashopFiles.ReadFile("teashop/" + entry.Name())
		if err != nil {
			return "", err
		}
		files[strings.TrimSuffix(entry.Name(), ".txt")] = string(content)
	}
	return server.CreateRepo(ctx, gitea.Repo{Name: "teashop", Files: files, Public: true})
}

// reportBug opens the issue. The API attaches a file only to an issue that exists, so the text comes last.
func reportBug(ctx context.Context, author *gitea.Account, repo string) (forge.Issue, error) {
	picture, err := drawScreenshot()
	if err != nil {
		return forge.Issue{}, err
	}
	issue, err := author.CreateIssue(ctx, repo, issueTitle, "")
	if err != nil {
		return issue, err
	}
	asset, err := author.UploadAttachment(ctx, repo, issue.Number, "checkout.png", picture)
	if err != nil {
		return issue, err
	}
	body := fmt.Sprintf("%s\n\n![checkout.png](/attachments/%s)", issueBody, asset.UUID)
	err = author.CallAPI(ctx, "PATCH", fmt.Sprintf("/repos/%s/issues/%d", repo, issue.Number),
		map[string]any{"body": body}, &issue)
	return issue, err
}
