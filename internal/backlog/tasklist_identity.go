package backlog

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

func computeDigest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// normalizeText removes the differences that editors and formatters introduce: Unicode form, whitespace and final
// periods.
func normalizeText(s string) string {
	return strings.TrimRight(strings.Join(strings.Fields(norm.NFC.String(s)), " "), ".")
}

// getNormalizedText is equal for two tasks that differ only in formatting, such as line wrapping.
func (t Task) getNormalizedText() string { return normalizeText(t.Title + " " + t.Details) }

func assignIDs(tasks []Task) {
	countByID := map[string]int{}
	for i, t := range tasks {
		tasks[i].ID = computeDigest(t.getNormalizedText())
		countByID[tasks[i].ID]++
	}
	countByPosition := map[string]int{}
	for i, t := range tasks {
		if countByID[t.ID] > 1 {
			position := t.ID + t.sectionDigest
			tasks[i].ID = computeDigest(position, strconv.Itoa(countByPosition[position]))
			countByPosition[position]++
		}
	}
}

// matchTasks returns, for each of tasks, the same task in others, which is another version of the file, or nil. The
// most specific keys are matched first, and tasks with equal keys in order. A task with another title never matches.
func matchTasks(tasks, otherTasks []Task) []*Task {
	title := func(t Task) string { return strings.ToLower(normalizeText(t.Title)) }
	matchedTasks, isMatched := make([]*Task, len(tasks)), make([]bool, len(otherTasks))
	for _, getKey := range []func(Task) string{
		func(t Task) string { return t.sectionDigest + t.getNormalizedText() },
		Task.getNormalizedText,
		func(t Task) string { return t.sectionDigest + title(t) },
		title,
	} {
		unmatchedIndexes := map[string][]int{}
		for i, otherTask := range otherTasks {
			if !isMatched[i] {
				key := getKey(otherTask)
				unmatchedIndexes[key] = append(unmatchedIndexes[key], i)
			}
		}
		for i, t := range tasks {
			if matchedTasks[i] != nil {
				continue
			}
			key := getKey(t)
			if queue := unmatchedIndexes[key]; len(queue) > 0 {
				matchedTasks[i], isMatched[queue[0]], unmatchedIndexes[key] = &otherTasks[queue[0]], true, queue[1:]
			}
		}
	}
	return matchedTasks
}
