package engine

import (
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/session"
)

func TestTemplates_AllRender(t *testing.T) {
	type fields = map[string]any
	list := []string{"one", "two"}
	// A template that is not listed takes a string or nothing.
	samples := fields{
		"no_submit": list, "resumed": list, "images": list, "omitted": list,
		"near_limit": fields{"Remaining": "1 turn", "IsChat": false},
		"summary":    fields{"Notes": "notes", "Steps": list, "Results": []session.ToolResult{{Name: "shell"}}},
		"external":   fields{"Workdir": "/work", "Dir": "api", "Submits": list},
		"described":  fields{"Name": "a.png", "Description": "text"},
	}
	require.NotEmpty(t, templates.ListNames())
	for _, name := range templates.ListNames() {
		data, found := samples[name]
		if !found {
			data = "text"
		}
		require.NotEmpty(t, RenderText(name, data), name)
	}
}
