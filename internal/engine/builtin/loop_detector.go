package builtin

import (
	"fmt"
	"hash/fnv"

	"samovar/internal/session"
)

const (
	warnAtRepeatCount = 2
	stopAtRepeatCount = 7
)

// loopDetector detects a model that repeats earlier turns, in a cycle of any length.
type loopDetector struct {
	seen        map[uint64]bool
	repeatCount int
}

// recordTurn returns how many turns in a row have had the same calls and results as some earlier turn.
func (c *loopDetector) recordTurn(calls []session.ToolCall, results []session.ToolResult) int {
	hash := fnv.New64a()
	for i, call := range calls {
		_, _ = fmt.Fprintln(hash, call.Name, call.Arguments, results[i].Text)
	}
	c.repeatCount++
	if !c.seen[hash.Sum64()] {
		c.seen[hash.Sum64()], c.repeatCount = true, 0
	}
	return c.repeatCount
}
