package tally

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"samovar/internal/evidence"
)

func countOutput(t *testing.T, output io.Reader) *evidence.TestCounts {
	t.Helper()
	var counter Counter
	lines := LineWriter{OnLine: counter.AddLine}
	_, err := io.Copy(&lines, output)
	require.NoError(t, err)
	lines.Flush()
	return counter.Totals()
}

func newCounts(passedCount, failedCount, skippedCount int) *evidence.TestCounts {
	return &evidence.TestCounts{Passed: passedCount, Failed: failedCount, Skipped: skippedCount}
}

func readSample(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return data
}

// The samples are the output of the real runners for small suites, without stack traces and local paths.
func TestCounter_ParsesRecordedOutput(t *testing.T) {
	var combinedOutput []byte
	var total *evidence.TestCounts
	for name, expected := range map[string]*evidence.TestCounts{
		"go-v": newCounts(4, 1, 1), "go-json": newCounts(4, 1, 1),
		"pytest": newCounts(2, 1, 2), "pytest-q": newCounts(2, 1, 2), "unittest": newCounts(2, 1, 2),
		"node-tap": newCounts(2, 1, 2), "node-spec": newCounts(2, 1, 2), "jest": newCounts(2, 1, 2),
		"vitest": newCounts(2, 1, 2),
		"cargo":  newCounts(2, 1, 1), "mix": newCounts(2, 1, 1),
	} {
		data := readSample(t, name+".txt")
		require.Equal(t, expected, countOutput(t, bytes.NewReader(data)), name)
		crlf := bytes.ReplaceAll(bytes.TrimSpace(data), []byte("\n"), []byte("\r\n"))
		require.Equal(t, expected, countOutput(t, iotest.OneByteReader(bytes.NewReader(crlf))), name)
		combinedOutput, total = append(combinedOutput, data...), SumCounts(total, expected)
	}
	require.Equal(t, total, countOutput(t, bytes.NewReader(combinedOutput)), "one command may run several runners")
}

func TestCounter_IgnoresNonVerboseGoOutput(t *testing.T) {
	require.Nil(t, countOutput(t, bytes.NewReader(readSample(t, "go-plain.txt"))))
}

func TestCounter_ParsesSummaryLines(t *testing.T) {
	for output, expected := range map[string]*evidence.TestCounts{
		"=== 3 passed, 2 warnings in 65.20s (0:01:05) ===":          newCounts(3, 0, 0),
		"3 passed, 4 subtests passed, 1 error in 0.10s":             newCounts(3, 1, 0),
		"5 deselected in 0.01s":                                     newCounts(0, 0, 0),
		"Ran 1 test in 0.000s\n\nOK":                                newCounts(1, 0, 0),
		"Ran 2 tests in 0.000s\n\nOK (skipped=2)":                   newCounts(0, 0, 2),
		"Ran 1 test in 0.000s\n\nFAILED (failures=3)":               newCounts(0, 3, 0),
		"1 doctest, 2 properties, 5 tests, 0 failures, 2 excluded":  newCounts(6, 0, 2),
		"running...\r      Tests  12 passed (12)":                   newCounts(12, 0, 0),
		"OK\n# pass 7\n3 errors found\n2 files, 0 failures":         nil,
		"Tests are running\n12 passed the review in 2020":           nil,
		"Result: 1/2 passed, 1 skipped, 1 excluded\nFailed: 1 test": newCounts(1, 1, 2),
		"Result: 9 passed (1 property, 8 tests)":                    newCounts(9, 0, 0),
		"":                                                          nil,
	} {
		require.Equal(t, expected, countOutput(t, strings.NewReader(output)), output)
	}
}

func TestLineWriter_TruncatesLongLine(t *testing.T) {
	var lineLengths []int
	lines := LineWriter{OnLine: func(line string) { lineLengths = append(lineLengths, len(line)) }}
	_, err := lines.Write([]byte(strings.Repeat("x", 20*maxLineBytes) + "\nend\n"))
	require.NoError(t, err)
	require.Equal(t, []int{maxLineBytes, 3}, lineLengths)
	require.Less(t, cap(lines.partialLine), 2*maxLineBytes)
}

func TestParseJUnit_CountsTestCases(t *testing.T) {
	report := readSample(t, "junit-node.xml")
	require.Equal(t, newCounts(2, 1, 2), ParseJUnit(report))
	require.Equal(t, newCounts(2, 1, 2), ParseJUnit(readSample(t, "junit-pytest.xml")))
	require.Nil(t, ParseJUnit(report[:len(report)/2]))
	require.Nil(t, ParseJUnit([]byte(`<coverage><testsuite><testcase/></testsuite></coverage>`)))
	require.Nil(t, ParseJUnit(nil))
	require.Equal(t, newCounts(1, 1, 1),
		ParseJUnit([]byte("\ufeff"+`<?xml version="1.0" encoding="ISO-8859-1"?><testsuite tests="99">`+
			"<testcase name='bl\xe5'><system-out>\x1b[0m</system-out></testcase>"+
			"<testcase><error/></testcase><testcase status='notrun'/></testsuite>")))
}
