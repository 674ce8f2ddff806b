package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"samovar/internal/testkit/faults"
)

// writeRecorder records what the forge's final state cannot show: a duplicate that Samovar has since deleted, and a
// session that ran again although it had a result.
type writeRecorder struct {
	mu sync.Mutex
	// writeCounts counts how often the forge performed each keyed write, and lateWriteCounts how often it did so late.
	writeCounts, lateWriteCounts map[string]int
	// answerCounts counts each session's final answers, and publishedAnswers lists those that Samovar tried to publish.
	answerCounts     map[string]int
	publishedAnswers map[string]map[string]bool
}

func newWriteRecorder() *writeRecorder {
	return &writeRecorder{
		writeCounts: map[string]int{}, lateWriteCounts: map[string]int{}, answerCounts: map[string]int{},
		publishedAnswers: map[string]map[string]bool{},
	}
}

var (
	keyPattern    = regexp.MustCompile(`samovar:\w+ .*?key=(\w+)`)
	answerPattern = regexp.MustCompile(`Answer (\d+) of (\d+ \w+)`)
	pushPattern   = regexp.MustCompile(`([0-9a-f]{40}) ([0-9a-f]{40}) (refs/heads/[\w/-]+)`)
)

// identifyKeyedWrite returns an identifier for a write that carries an idempotency key, or "".
func identifyKeyedWrite(c *faults.Call) string {
	if key := keyPattern.FindSubmatch(c.Content); key != nil && c.Method == http.MethodPost {
		return fmt.Sprintf("%s %s", c.URL.Path, key[1])
	}
	return ""
}

// newAnswerText returns a text that distinguishes this final answer from the session's others.
func (env *writeRecorder) newAnswerText(session string) string {
	env.mu.Lock()
	defer env.mu.Unlock()
	env.answerCounts[session]++
	return fmt.Sprintf("Answer %d of %s.", env.answerCounts[session], session)
}

// recordAttempt is called before any fault is injected.
func (env *writeRecorder) recordAttempt(c *faults.Call) {
	env.mu.Lock()
	defer env.mu.Unlock()
	offer := func(description, version []byte) {
		if env.publishedAnswers[string(description)] == nil {
			env.publishedAnswers[string(description)] = map[string]bool{}
		}
		env.publishedAnswers[string(description)][string(version)] = true
	}
	if pushMatch := pushPattern.FindSubmatch(c.Content); pushMatch != nil && classifyWrite(c) == "push" {
		offer(fmt.Appendf(nil, "the commit on %s of %s", pushMatch[1], pushMatch[3]), pushMatch[2])
	} else if answer := answerPattern.FindSubmatch(c.Content); answer != nil {
		offer(answer[2], answer[1])
	}
}

func (env *writeRecorder) recordLateWrite(c *faults.Call) {
	env.mu.Lock()
	defer env.mu.Unlock()
	env.lateWriteCounts[identifyKeyedWrite(c)]++
}

// recordAndForward is the last handler before the forge.
func (env *writeRecorder) recordAndForward(c *faults.Call) {
	answer := c.Forward()
	if writeKey := identifyKeyedWrite(c); writeKey != "" && answer.Code < http.StatusMultipleChoices {
		env.mu.Lock()
		env.writeCounts[writeKey]++
		env.mu.Unlock()
	}
	c.Reply(answer)
}

// auditWrites returns the number of duplicates, each of which must come from a late write.
func (env *writeRecorder) auditWrites(t require.TestingT) (duplicateCount int) {
	env.mu.Lock()
	defer env.mu.Unlock()
	for writeKey, writeCount := range env.writeCounts {
		allowedCount := env.lateWriteCounts[writeKey]
		if strings.Contains(writeKey, "/reviews ") {
			allowedCount *= 2 // A review that overlaps its retry gets mixed inline comments, and is reposted.
		}
		assert.LessOrEqual(t, writeCount, 1+allowedCount, "%s was repeated", writeKey)
		duplicateCount += writeCount - 1
	}
	for description, versions := range env.publishedAnswers {
		if strings.HasPrefix(description, "the commit") {
			assert.Len(t, versions, 1, description)
		}
	}
	return duplicateCount
}

// audit is auditWrites, and also checks that each session offered one result.
func (env *writeRecorder) audit(t require.TestingT, sessions int) int {
	duplicateCount := env.auditWrites(t)
	env.mu.Lock()
	defer env.mu.Unlock()
	require.GreaterOrEqual(t, len(env.writeCounts), sessions)
	for session, answerCount := range env.answerCounts {
		assert.Len(t, env.publishedAnswers[session], 1, "%s, which the model answered %d times", session, answerCount)
	}
	require.Len(t, env.answerCounts, sessions)
	return duplicateCount
}
