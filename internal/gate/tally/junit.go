package tally

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"

	"samovar/internal/evidence"
)

// ParseJUnit counts the test cases of report. It returns nil for other XML and for a truncated report. It ignores the
// totals in attributes, because writers disagree on whether those include nested suites and skips.
func ParseJUnit(report []byte) *evidence.TestCounts {
	decoder := xml.NewDecoder(bytes.NewReader(bytes.Map(replaceNonASCII, report)))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	var counter Counter
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return counter.Totals()
		}
		if err != nil {
			return nil
		}
		start, ok := token.(xml.StartElement)
		switch name := start.Name.Local; {
		case !ok:
		case name == "testsuites" || name == "testsuite":
			counter.hasResults = true
		case !counter.hasResults:
			return nil
		case name == "testcase":
			var test testCase
			if decoder.DecodeElement(&test, &start) != nil {
				return nil
			}
			counter.addOutcome(test.getOutcome(), 1)
		}
	}
}

type testCase struct {
	Status  string    `xml:"status,attr"`
	Failure *struct{} `xml:"failure"`
	Error   *struct{} `xml:"error"`
	Skipped *struct{} `xml:"skipped"`
}

func (t testCase) getOutcome() string {
	switch {
	case t.Skipped != nil || t.Status == "notrun" || t.Status == "disabled" || t.Status == "skipped":
		return "skipped"
	case t.Failure != nil || t.Error != nil:
		return "failed"
	}
	return "passed"
}

// replaceNonASCII replaces with a space the characters that the decoder would reject: other encodings and color codes.
func replaceNonASCII(r rune) rune {
	if r < ' ' || r > '~' {
		return ' '
	}
	return r
}
