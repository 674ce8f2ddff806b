package tally

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzCounter_CountsAreNonNegative(f *testing.F) {
	for _, seed := range []string{
		"--- PASS: TestOne (0.00s)\nok  \tshop\t0.1s\n", "1 failed, 2 passed in 0.01s\n",
		"Ran 2 tests in 0.1s\n\nFAILED (failures=3)\n",
		"# tests 3\n# pass 2\n", "3 tests, 5 failures\n",
		"9223372036854775807 passed, 9223372036854775807 passed in 0.01s\n",
		`<testsuite><testcase name="one"><failure/></testcase></testsuite>`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		var counter Counter
		for line := range strings.Lines(string(output)) {
			counter.AddLine(strings.TrimSuffix(line, "\n"))
		}
		if tests := SumCounts(counter.Totals(), ParseJUnit(output)); tests != nil {
			require.GreaterOrEqual(t, min(tests.Passed, tests.Failed, tests.Skipped), 0)
		}
	})
}
