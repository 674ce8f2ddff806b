package backlog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"samovar/internal/backlog"
)

const sampleTaskList = `# Shop

Write tasks like this:

` + "```" + `
- [ ] in a fence
` + "```" + `

<!--
- [ ] in a comment
-->

> - [ ] in a quote

## Checkout

- [X] Round the total
- [ ] Export orders
  as CSV.

  ` + "```" + `
  - [ ] example
  ` + "```" + `
  - one file a day
    * [!] Ændr 日付
	  with a tab
  - zipped
- [x](https://example.com) is a link
- [ ]
- Later
  + [ ] Refunds

Mail
----

1. [ ] Receipts
2) [ ] Reminders`

func mustParse(t testing.TB, file string) backlog.TaskList {
	t.Helper()
	list, err := backlog.ParseTaskList([]byte(file))
	require.NoError(t, err)
	return list
}

func formatTasks(list backlog.TaskList) (tasks []string) {
	for _, t := range list.Tasks {
		tasks = append(tasks,
			fmt.Sprintf("%d [%c] %s: %s|%s", t.Line, t.State, strings.Join(t.Headings, "/"), t.Title, t.Details))
	}
	return tasks
}

func TestParseTaskList_AcceptsAnyLineEndingAndBOM(t *testing.T) {
	for name, file := range map[string]string{
		"plain": sampleTaskList, "final line end": sampleTaskList + "\n", "BOM": "\ufeff" + sampleTaskList,
		"CRLF": strings.ReplaceAll(sampleTaskList, "\n", "\r\n"), "CR": strings.ReplaceAll(sampleTaskList, "\n", "\r"),
	} {
		t.Run(name, func(t *testing.T) {
			list := mustParse(t, file)
			assert.Equal(t, []string{
				"17 [x] Shop/Checkout: Round the total|",
				"18 [ ] Shop/Checkout: Export orders|as CSV.\n\n```\n- [ ] example\n```\n- one file a day\n- zipped",
				"25 [!] Shop/Checkout: Ændr 日付|with a tab",
				"31 [ ] Shop/Checkout/Later: Refunds|",
				"36 [ ] Shop/Mail: Receipts|",
				"37 [ ] Shop/Mail: Reminders|",
			}, formatTasks(list))

			task, ok := list.FindFirstOpen()
			require.True(t, ok)
			assert.Equal(t, strings.Replace(file, "[ ] Export", "[!] Export", 1),
				string(list.WithState(task, backlog.TaskFailed)))
			assert.Equal(t, file, string(list.WithState(list.Tasks[0], backlog.TaskDone)), "[X] stays as it is")
		})
	}
}

func TestFindFirstOpen_ReturnsNestedTasksSeparately(t *testing.T) {
	list := mustParse(t, "\ufeff- [x] Export\n\t- [ ] CSV\n\t\t- [ ] Header\n\t- [ ] JSON\n")
	var order []string
	for task, ok := list.FindFirstOpen(); ok; task, ok = list.FindFirstOpen() {
		order = append(order, task.Title+task.Details)
		list = mustParse(t, string(list.WithState(task, backlog.TaskDone)))
	}
	assert.Equal(t, []string{"CSV", "Header", "JSON"}, order)
}

func TestParseTaskList_ExplainsInvalidInput(t *testing.T) {
	_, err := backlog.ParseTaskList([]byte("\xff\xfe-\x00 \x00[\x00"))
	require.ErrorContains(t, err, "save it as UTF-8")
	_, err = backlog.ParseTaskList([]byte("- [ ]\u00a0fine\n- [\u00a0] pasted"))
	require.ErrorContains(t, err, "line 2 has a no-break space")
	_, err = backlog.ParseTaskList([]byte(strings.Repeat("x", backlog.MaxTaskListBytes+1)))
	require.ErrorContains(t, err, "larger than 4 MiB")
}

func TestTaskID_SurvivesReorderingAndStateChanges(t *testing.T) {
	listBefore := mustParse(t, "# A\n- [ ] Test\n- [ ] Build\n# B\n- [ ] Test\n- [ ] Test\n")
	listAfter := mustParse(t, "# B\n1. [x] Test\n2. [ ] Build\n3. [ ] Test\n# A\n* [!] Test\n")
	var lines []int
	for _, task := range listBefore.Tasks {
		movedTask, ok := listAfter.Find(task.ID)
		require.True(t, ok)
		lines = append(lines, movedTask.Line)
	}
	assert.Equal(t, []int{6, 3, 2, 4}, lines)
}

func TestMergeTaskLists_KeepsBaseTextAndBranchStates(t *testing.T) {
	for _, c := range []struct{ name, ancestor, history, base, branch, expected string }{
		{"added and reordered", "[ ] a;[ ] b", "", "[ ] c;[ ] b;[ ] a", "[x] a;[!] b", "[ ] c;[!] b;[x] a"},
		{"removed", "[ ] a;[ ] b", "", "[ ] b", "[x] a;[ ] b", "[ ] b"},
		{"added on the branch", "[ ] a", "", "[ ] a", "[ ] a;[ ] b", "[ ] a"},
		{"reworded", "[ ] a", "", "[ ] a, then b", "[!] a", "[ ] a, then b"},
		{"reformatted", "[ ] add a", "", "[ ] Add  a.", "[x] add a", "[x] Add  a."},
		{"rewrapped", "[ ] a b", "", "[ ] a\n  b", "[!] a b", "[!] a\n  b"},
		{"details edited", "[ ] a;[ ] b", "", "[ ] a\n  so;[ ] b\n  so", "[x] a;[!] b", "[x] a\n  so;[ ] b\n  so"},
		{"checked by hand", "[ ] a", "", "[X] a", "[!] a", "[X] a"},
		{"reset after a merge", "[!] a;[x] b", "", "[ ] a;[ ] b", "[!] a;[x] b", "[ ] a;[ ] b"},
		{"reset on the branch", "[!] a", "", "[!] a", "[ ] a", "[ ] a"},
		{"squashed", "[ ] a;[ ] b;[ ] c", "", "[x] a;[!] b;[ ] c", "[x] a;[!] b;[x] c", "[x] a;[!] b;[x] c"},
		{"reset after a squash", "[ ] a;[ ] b", "[!] a;[ ] b", "[ ] a;[ ] b", "[!] a;[!] b", "[ ] a;[!] b"},
		{"no ancestor", "", "", "[ ] a;[ ] b", "[x] a", "[x] a;[ ] b"},
		{"duplicates", "[ ] a;[ ] a", "", "[ ] b;[ ] a;[ ] a", "[x] a;[ ] a", "[ ] b;[x] a;[ ] a"},
		{
			"duplicates in swapped sections", "A\n  - [ ] a;B\n  - [ ] a", "", "B\n  - [ ] a;A\n  - [ ] a",
			"A\n  - [x] a;B\n  - [ ] a", "B\n  - [ ] a;A\n  - [x] a",
		},
		{"section renamed", "A\n  - [ ] a", "", "B\n  - [ ] a", "A\n  - [x] a", "B\n  - [x] a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			file := func(items string) string { return "- " + strings.ReplaceAll(items, ";", "\n- ") }
			list := func(items string) backlog.TaskList { return mustParse(t, file(items)) }
			assert.Equal(t, file(c.expected),
				string(backlog.MergeTaskLists(list(c.ancestor), list(c.base), list(c.branch), list(c.history))))
		})
	}
}

func FuzzWithState_ChangesOneCheckbox(f *testing.F) {
	f.Add(sampleTaskList)
	f.Add("\ufeff-\t[ ] a\r\n\t-\n\t- [!] a\r  ===\n- # [ ] b")
	f.Add(strings.Repeat("- ", 80) + "[ ] deep")
	f.Fuzz(func(t *testing.T, file string) {
		list, err := backlog.ParseTaskList([]byte(file))
		if err != nil {
			return
		}
		require.Equal(t, file, string(backlog.MergeTaskLists(list, list, list)))
		for i, task := range list.Tasks[:min(len(list.Tasks), 8)] {
			foundTask, _ := list.Find(task.ID)
			require.Equal(t, task, foundTask)
			if task.State == backlog.TaskDone {
				continue
			}
			updatedFile := list.WithState(task, backlog.TaskDone)
			changedByteCount := 0
			for at := range updatedFile {
				if updatedFile[at] != file[at] {
					changedByteCount++
				}
			}
			require.Equal(t, 1, changedByteCount)
			branch := mustParse(t, string(updatedFile))
			require.Len(t, branch.Tasks, len(list.Tasks))
			task.State = backlog.TaskDone
			require.Equal(t, task, branch.Tasks[i])
			require.Equal(t, updatedFile, backlog.MergeTaskLists(list, list, branch))
		}
	})
}

func BenchmarkMerge2000Tasks(b *testing.B) {
	var file strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&file, "- [ ] Task number %d\n  with a line of detail\n", i)
	}
	for b.Loop() {
		backlog.MergeTaskLists(mustParse(b, file.String()), mustParse(b, file.String()), mustParse(b, file.String()))
	}
}
