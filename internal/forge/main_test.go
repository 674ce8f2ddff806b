//go:build !unit

package forge_test

import (
	"context"
	"log"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/forge"
	"samovar/internal/testkit/gitea"
)

// server has the most demanding settings: a sub-path, a wrong ROOT_URL, sign-in required, and a page size of 3.
var server *gitea.Server

func TestMain(m *testing.M) {
	var err error
	server, err = gitea.Start(context.Background(), gitea.Options{
		SubPath: "/git", RootURL: "https://forge.example.com/git", SignInOnly: true, MaxPageSize: 3,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	m.Run()
}

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func mapSlice[T, U any](items []T, mapItem func(T) U) []U {
	var parts []U
	for _, item := range items {
		parts = append(parts, mapItem(item))
	}
	return parts
}

func createRepo(t *testing.T, name string) string {
	t.Helper()
	repo, err := server.CreateRepo(t.Context(), gitea.Repo{Name: name, Files: map[string]string{"a.txt": "one\ntwo\n"}})
	require.NoError(t, err)
	return repo
}

// createPull opens the bot's pull request that changes the second line of a.txt.
func createPull(t *testing.T, repo, branch string) forge.Pull {
	t.Helper()
	must(server.Bot.PushCommit(t.Context(), repo, gitea.Change{
		Branch: branch, Files: map[string]string{"a.txt": "one\n" + branch + "\n"},
	}))
	pull, err := server.Bot.CreatePull(t.Context(), repo, forge.NewPull{
		Head: branch, Base: "main", Title: "Change", Body: "body",
	})
	require.NoError(t, err)
	return pull
}
