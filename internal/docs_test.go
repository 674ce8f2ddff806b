package internal_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readManual returns the text of each Markdown page by its path.
func readManual(t *testing.T) map[string]string {
	rootPages, _ := filepath.Glob("../*.md")
	docPages, _ := filepath.Glob("../docs/*.md")
	require.NotEmpty(t, docPages)
	pages := map[string]string{}
	for _, path := range slices.Concat(rootPages, docPages) {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		pages[path] = string(content)
	}
	return pages
}

func listAnchors(page string) (anchors []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		anchors = append(anchors,
			strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}

func TestManual_LinksResolve(t *testing.T) {
	pages := readManual(t)
	for path, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(page, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			assert.FileExists(t, target, "linked from %s", path)
			if anchor := link[2]; anchor != "" {
				assert.Contains(t, listAnchors(pages[target]), anchor, "%s links to %s", path, target)
			}
		}
	}
}

func TestManual_CitesExistingTests(t *testing.T) {
	var sources strings.Builder
	for _, root := range []string{".", "../e2e"} {
		require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			sources.Write(source)
			return err
		}))
	}
	pages := readManual(t)
	// These two name a test of the demo project, and the naming pattern.
	delete(pages, "../README.md")
	delete(pages, "../AGENTS.md")
	for path, page := range pages {
		for _, citation := range regexp.MustCompile("`(Test[A-Z]\\w+)(…?)`").FindAllStringSubmatch(page, -1) {
			declaration := "func " + citation[1]
			if citation[2] == "" {
				declaration += "("
			}
			assert.True(t, strings.Contains(sources.String(), declaration), "%s cites %s", path, citation[1])
		}
	}
}
