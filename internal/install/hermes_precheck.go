package install

import (
	"fmt"
	"slices"
	"strings"

	"samovar/internal/api"
	"samovar/internal/thread"
)

// RenderHermesPrecheck returns the output of the cron pre-check: the pending threads, and a last line that tells Hermes
// whether to call the model. The output becomes part of the prompt, so it contains no user text.
func RenderHermesPrecheck(scan api.ScanResult) string {
	var out strings.Builder
	for _, warning := range scan.Warnings {
		fmt.Fprintln(&out, "warning:", warning)
	}
	wakeAgent := false
	for _, t := range slices.Concat(scan.Issues, scan.Pulls) {
		// Only the daemon can complete the other step kinds, so for Hermes they would stay pending forever.
		if slices.Contains([]thread.StepKind{thread.StepPropose, thread.StepImplement, thread.StepFollowUp}, t.Step) {
			fmt.Fprintf(&out, "due: %s %s\n", t.Ref, t.Step)
			wakeAgent = true
		}
	}
	fmt.Fprintf(&out, "{\"wakeAgent\": %t}\n", wakeAgent)
	return out.String()
}
