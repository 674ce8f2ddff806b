// Package evidence describes the results of the gates for a change. Reports are stored with unpublished results, so the
// JSON names are a stored format.
package evidence

import "time"

// Report is the result of the gates for one candidate. A nil pointer means "not measured".
type Report struct {
	// Failure is nil when the change may be pushed.
	Failure *Failure    `json:"failure,omitempty"`
	Size    Size        `json:"size"`
	Checks  []Check     `json:"checks,omitempty"`
	Before  *TestCounts `json:"before,omitempty"`
	After   *TestCounts `json:"after,omitempty"`
	// BaseFailing is true if a check already failed without the change.
	BaseFailing bool             `json:"base_red,omitempty"`
	Regression  *RegressionCheck `json:"proof,omitempty"`
	// ChangedScripts are changed files that decide what the checks run.
	ChangedScripts []string `json:"changed_scripts,omitempty"`
	// Omitted are paths that the session wrote and that are not part of the change, such as ignored files.
	Omitted []string `json:"omitted,omitempty"`
}

// Gate names one rule that a change must pass.
type Gate string

// The gates, in the order of evaluation.
const (
	GateEmptyChange     Gate = "empty"
	GateAllowedPaths    Gate = "allowed_paths"
	GateProtectedPaths  Gate = "protected_paths"
	GateSymlink         Gate = "symlink"
	GateAttributes      Gate = "gitattributes"
	GateChangedLines    Gate = "max_changed_lines"
	GateBinaryBytes     Gate = "max_binary_bytes"
	GateSecret          Gate = "secret"
	GateConflictMarkers Gate = "conflict_markers"
	GateSetup           Gate = "setup"
	GateChecks          Gate = "checks"
	GateTestCount       Gate = "test_count"
)

// Failure describes why a gate rejected a change.
type Failure struct {
	Gate Gate `json:"gate"`
	// Reason gives the cause and, where there is one, the setting to change.
	Reason string `json:"reason"`
	// Output is the head and tail of what the failing command printed.
	Output       string   `json:"output,omitempty"`
	RefusedHosts []string `json:"refused_hosts,omitempty"`
}

// Size measures a patch.
type Size struct {
	Files   int `json:"files"`
	Added   int `json:"added"`
	Deleted int `json:"deleted"`
}

// Check is one run of one of the project's checks.
type Check struct {
	Command  string        `json:"command"`
	Passed   bool          `json:"passed"`
	Duration time.Duration `json:"took"`
}

// TestCounts counts the test cases of all checks.
type TestCounts struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
}

// RegressionCheck is the outcome of running the change's test files against the old code.
type RegressionCheck struct {
	Files      []string `json:"files"`
	FailBefore bool     `json:"fail_before"`
	// Inconclusive is true if the run has no usable result. FailBefore is then false, and Note gives the reason.
	Inconclusive bool `json:"inconclusive,omitempty"`
	// Note is a clause of plain text that qualifies the outcome.
	Note string `json:"note,omitempty"`
}
