package prompt

import (
	"cmp"

	"samovar/internal/project"
	"samovar/internal/text"
)

// RenderBacklogTask returns the prompt for one task of a backlog file. It includes no other task's text.
func RenderBacklogTask(p project.Project, language, file, task string, headings []string) string {
	return templates.Render("backlog", struct {
		Task
		File, Text string
		Headings   []string
	}{
		Task{Project: p, Language: cmp.Or(language, "the language of the task")},
		file, text.TruncateMiddle(text.StripControls(task), maxPostBytes), headings,
	})
}
