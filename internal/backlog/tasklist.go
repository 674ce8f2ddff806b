package backlog

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// TaskState is the character in a task's checkbox.
type TaskState byte

// The states of a task. "[X]" is parsed as TaskDone.
const (
	TaskOpen   TaskState = ' '
	TaskDone   TaskState = 'x'
	TaskFailed TaskState = '!'
)

// MaxTaskListBytes is the size of the largest file that [ParseTaskList] accepts.
const MaxTaskListBytes = 4 << 20

// A Task is a list item that starts with a checkbox.
type Task struct {
	// ID is unique in its file, and stays the same when the task changes state or is moved. Tasks with the same text
	// are distinguished by their headings, then by their order.
	ID    string
	State TaskState
	// Line counts from 1.
	Line int
	// Title is the rest of the checkbox's line.
	Title string
	// Details holds the task's further lines, unindented, without its nested tasks.
	Details string
	// Headings holds the headings above the task, outermost first, and then
	// the first lines of any plain list items that it is nested in.
	Headings []string

	checkboxOffset int    // offset of the character in the checkbox
	sectionDigest  string // digest of Headings
}

// A TaskList is a parsed backlog file. Changing a task's state changes only the one character in its checkbox.
type TaskList struct {
	Tasks []Task
	file  []byte
}

// ParseTaskList finds the tasks in file. Code blocks, block quotes and HTML comments contain no tasks.
func ParseTaskList(file []byte) (TaskList, error) {
	if len(file) > MaxTaskListBytes {
		return TaskList{}, fmt.Errorf("the file is larger than %d MiB: move finished tasks to another file",
			MaxTaskListBytes>>20)
	}
	if bytes.IndexByte(file, 0) >= 0 {
		return TaskList{}, errors.New("the file is UTF-16 or not text: save it as UTF-8")
	}
	if line := findNoBreakSpaceLine(file); line > 0 {
		return TaskList{}, fmt.Errorf(
			"line %d has a no-break space in or before its checkbox: replace it with an ordinary space", line)
	}
	tasks := scanTasks(file)
	assignIDs(tasks)
	return TaskList{Tasks: tasks, file: file}, nil
}

// findNoBreakSpaceLine returns the number of the first line that looks like a task but has a no-break space in or
// before its checkbox, or 0. Such text, pasted from a web page or a word processor, would be parsed as part of the task
// above it.
func findNoBreakSpaceLine(file []byte) int {
	const noBreakSpace = "\u00a0"
	if !bytes.Contains(file, []byte(noBreakSpace)) {
		return 0
	}
	start := regexp.MustCompile(`^[\s\xa0\x{feff}]*(?:[-*+]|\d+[.)])[\s\xa0]+\[[ \xa0xX!]\]`)
	return 1 + slices.IndexFunc(bytes.Split(file, []byte("\n")), func(line []byte) bool {
		return bytes.Contains(start.Find(line), []byte(noBreakSpace))
	})
}

// FindFirstOpen returns the first open task in the file. A nested task is a separate task that follows its parent.
func (l TaskList) FindFirstOpen() (Task, bool) {
	return l.findFirst(func(t Task) bool { return t.State == TaskOpen })
}

// Find returns the task with the given ID.
func (l TaskList) Find(id string) (Task, bool) {
	return l.findFirst(func(t Task) bool { return t.ID == id })
}

func (l TaskList) findFirst(matches func(Task) bool) (Task, bool) {
	if i := slices.IndexFunc(l.Tasks, matches); i >= 0 {
		return l.Tasks[i], true
	}
	return Task{}, false
}

// WithState returns a copy of the file in which task, one of l's, has the given state.
func (l TaskList) WithState(task Task, state TaskState) []byte {
	file := bytes.Clone(l.file)
	task.writeState(file, state)
	return file
}

func (t Task) writeState(file []byte, state TaskState) {
	if state != t.State {
		file[t.checkboxOffset] = byte(state)
	}
}

// Bytes returns the file that was parsed.
func (l TaskList) Bytes() []byte { return l.file }
