package backlog

import (
	"bytes"
	"slices"
	"sort"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

const (
	byteOrderMark = "\ufeff"
	// maxDepth keeps parsing linear. A list and its item count one each.
	maxDepth        = 64
	maxHeadingLevel = 6
)

// depthLimitedParser opens no block deeper than maxDepth.
type depthLimitedParser struct{ parser.BlockParser }

func (s depthLimitedParser) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		depth++
	}
	if depth > maxDepth && parent.Kind() != ast.KindList { // A list must get its item.
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

type taskScanner struct {
	source      []byte
	lineOffsets []int // of each line, and of the one after the last
	tasks       []Task
	inTask      bool // plain items then belong to that task's text, and are not headings
}

// An headingOutline is the headings above a position in the file.
type headingOutline struct {
	headings []string
	levels   []int
	digests  []string // of the headings up to each
}

// withHeading returns the outline after a heading of the given level.
func (c headingOutline) withHeading(level int, heading string) headingOutline {
	outerCount := sort.SearchInts(c.levels, level)
	outerOutline := headingOutline{c.headings[:outerCount], c.levels[:outerCount], c.digests[:outerCount]}
	return headingOutline{
		append(slices.Clip(outerOutline.headings), heading),
		append(slices.Clip(outerOutline.levels), level),
		append(slices.Clip(outerOutline.digests), computeDigest(outerOutline.getSectionDigest(), heading)),
	}
}

func (c headingOutline) getSectionDigest() string {
	if len(c.digests) == 0 {
		return ""
	}
	return c.digests[len(c.digests)-1]
}

func scanTasks(file []byte) []Task {
	// The parser accepts only "\n". These replacements keep all offsets.
	source := bytes.Clone(bytes.TrimPrefix(file, []byte(byteOrderMark)))
	s := taskScanner{source: source, lineOffsets: []int{0}}
	for i, c := range source {
		if c == '\r' && !bytes.HasPrefix(source[i:], []byte("\r\n")) {
			source[i] = '\n'
		} else if c == '\r' {
			source[i] = ' '
		}
		if source[i] == '\n' || i == len(source)-1 {
			s.lineOffsets = append(s.lineOffsets, i+1)
		}
	}
	var blocks []util.PrioritizedValue
	for _, p := range parser.DefaultBlockParsers() {
		blocks = append(blocks, util.Prioritized(depthLimitedParser{p.Value.(parser.BlockParser)}, p.Priority))
	}
	doc := parser.NewParser(parser.WithBlockParsers(blocks...)).Parse(text.NewReader(source))
	s.scanChildren(doc, len(s.lineOffsets)-1, headingOutline{})
	for i := range s.tasks {
		s.tasks[i].checkboxOffset += len(file) - len(source)
	}
	return s.tasks
}

// A lineRange counts from 0, and does not include its end.
type lineRange struct{ start, end int }

// scanChildren collects the tasks in parent, which ends before line end, and returns their line ranges.
func (s *taskScanner) scanChildren(parent ast.Node, end int, parentOutline headingOutline) (taskRanges []lineRange) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		endLine := end
		if nextSibling := n.NextSibling(); nextSibling != nil {
			endLine = s.getStartLine(nextSibling)
		}
		switch n := n.(type) {
		case *ast.Heading:
			if parent.Kind() == ast.KindDocument {
				parentOutline = parentOutline.withHeading(n.Level, s.getFirstLineText(n))
			}
		case *ast.List:
			taskRanges = append(taskRanges, s.scanChildren(n, endLine, parentOutline)...)
		case *ast.ListItem:
			taskRanges = append(taskRanges, s.scanItem(n, endLine, parentOutline)...)
		}
	}
	return taskRanges
}

func (s *taskScanner) scanItem(n *ast.ListItem, end int, parentOutline headingOutline) []lineRange {
	firstLine := s.getFirstLineText(n.FirstChild())
	state, title, isTask := cutCheckbox(firstLine)
	if !isTask || n.FirstChild().Kind() == ast.KindHeading && s.isATXHeading(n.FirstChild()) {
		if firstLine != "" && !s.inTask {
			parentOutline = parentOutline.withHeading(maxHeadingLevel+1+len(parentOutline.levels), firstLine)
		}
		return s.scanChildren(n, end, parentOutline)
	}
	start := n.FirstChild().Lines().At(0).Start
	start += bytes.IndexByte(s.source[start:], '[')
	line, index := s.getLineIndex(start), len(s.tasks)
	s.tasks = append(s.tasks, Task{
		State: state, Line: line + 1, Title: title, Headings: parentOutline.headings,
		checkboxOffset: start + 1, sectionDigest: parentOutline.getSectionDigest(),
	})
	wasInTask := s.inTask
	s.inTask = true
	nestedRanges := s.scanChildren(n, end, parentOutline)
	s.inTask = wasInTask
	s.tasks[index].Details = s.extractText(lineRange{line + 1, end}, nestedRanges)
	return []lineRange{{s.getStartLine(n), end}}
}

func cutCheckbox(line string) (state TaskState, title string, ok bool) {
	if len(line) < 4 || line[0] != '[' || line[2] != ']' || strings.IndexByte("([:", line[3]) >= 0 {
		return 0, "", false
	}
	state = TaskState(line[1])
	if state == 'X' {
		state = TaskDone
	}
	return state, strings.TrimSpace(line[3:]), state == TaskOpen || state == TaskDone || state == TaskFailed
}

// isATXHeading reports whether a heading is written with "#", not underlined.
func (s *taskScanner) isATXHeading(heading ast.Node) bool {
	start := heading.Lines().At(0).Start
	return bytes.Contains(s.source[s.lineOffsets[s.getLineIndex(start)]:start], []byte("#"))
}

// getFirstLineText returns the first line of a paragraph or heading.
func (s *taskScanner) getFirstLineText(n ast.Node) string {
	if n == nil || n.IsRaw() || n.Lines().Len() == 0 {
		return ""
	}
	firstLine := n.Lines().At(0)
	return strings.ToValidUTF8(strings.TrimSpace(string(firstLine.Value(s.source))), "\ufffd")
}

func (s *taskScanner) getStartLine(n ast.Node) int { return s.getLineIndex(n.Pos()) }

func (s *taskScanner) getLineIndex(offset int) int {
	return sort.SearchInts(s.lineOffsets, offset+1) - 1
}

// extractText returns the lines of all that are not in gaps, without their common indentation.
func (s *taskScanner) extractText(fullRange lineRange, gaps []lineRange) string {
	var lines []string
	margin, isFirstLine := "", true
	for _, gap := range append(gaps, lineRange{fullRange.end, fullRange.end}) {
		for i := fullRange.start; i < gap.start; i++ {
			line := strings.TrimRight(string(s.source[s.lineOffsets[i]:s.lineOffsets[i+1]]), " \t\n")
			lines = append(lines, line)
			indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
			if line != "" && (isFirstLine || len(indent) < len(margin)) {
				margin, isFirstLine = indent, false
			}
		}
		fullRange.start = gap.end
	}
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, margin)
	}
	return strings.ToValidUTF8(strings.Trim(strings.Join(lines, "\n"), "\n"), "\ufffd")
}
