package main

import (
	"strings"

	"samovar/internal/session"
	"samovar/internal/testkit/scripted"
)

const (
	existingTestRow   = "\t\t{\"under a euro\", 75, \"€0.75\"},\n"
	centsTestRow      = "\t\t{\"under ten cents\", 1905, \"€19.05\"},\n"
	wholeEurosTestRow = "\t\t{\"whole euros\", 4000, \"€40.00\"},\n"

	reviewFinding = "Whole euros were broken in the same way: every free delivery read €0.0. Please add a row for them."
)

// selectReply stands in for a model that knows this one issue. The tools that it calls really run.
func selectReply(r scripted.Request) scripted.Reply {
	turns := implementScript
	switch {
	case r.HasTool(session.SubmitProposal):
		turns = proposeScript
	case r.HasTool(session.SubmitReview) && strings.Contains(r.LastResult(), "whole euros"):
		turns = approveScript
	case r.HasTool(session.SubmitReview):
		turns = requestChangesScript
	case strings.Contains(r.Prompt, "every free delivery"):
		turns = addressReviewScript
	}
	return turns(r)
}

func withText(text, tool string, args scripted.Args) scripted.Reply {
	reply := scripted.CallTool(tool, args)
	reply.Text = text
	return reply
}

func readFile(text, path string) scripted.Reply {
	return withText(text, "read_file", scripted.Args{"path": path})
}

func editFile(text, path, oldText, newText string) scripted.Reply {
	return withText(text, "edit_file", scripted.Args{"path": path, "old": oldText, "new": newText})
}

var (
	runTests = scripted.CallTool("shell", scripted.Args{"command": "go test ./..."})

	proposeScript = scripted.Steps(
		readFile("In the screenshot €15.30 and €3.75 come to €19.5. That should be €19.05.", "basket.go"),
		readFile("The sum is right, so the fault is in how it is shown.", "money.go"),
		scripted.CallTool(session.SubmitProposal, session.Proposal{
			Summary: "The total in the screenshot is 1905 cents. It is charged correctly, " +
				"but shown as €19.5 instead of €19.05.",
			Cause: "`Money.String` prints the cents with `%d`, which drops a leading zero. " +
				"Only amounts that end in 00 to 09 are affected.",
			Plan:  "Print the cents with two digits, `%02d`.",
			Tests: "Add 1905 cents to `TestMoneyString`, and see it fail before the fix.",
			Files: []string{"money.go", "money_test.go"},
		}),
	)
	implementScript = scripted.Steps(
		editFile("First a test that shows the bug.", "money_test.go", existingTestRow, existingTestRow+centsTestRow),
		runTests,
		editFile("It fails as the screenshot does. Now the fix.", "money.go", "€%d.%d", "€%d.%02d"),
		runTests,
		scripted.CallTool(session.SubmitChange, session.Change{
			Title: "Show cents with two digits",
			Summary: "`Money.String` dropped the leading zero of the cents, so €19.05 read €19.5. It now pads them, " +
				"and a new test covers the case.",
		}),
	)
	requestChangesScript = scripted.Steps(
		readFile("", "money_test.go"),
		scripted.CallTool(session.SubmitReview, session.Verdict{
			Verdict: session.RequestChanges, Summary: "The fix is right, but the tests miss its most common case.",
			Comments: []session.Finding{{Path: "money_test.go", Line: 13, Body: reviewFinding}},
		}),
	)
	addressReviewScript = scripted.Steps(
		editFile("The reviewer is right.", "money_test.go", centsTestRow, centsTestRow+wholeEurosTestRow),
		runTests,
		scripted.CallTool(session.SubmitChange, session.Change{
			Title: "Test whole euros too", Summary: "Added the row that the review asked for.",
		}),
	)
	approveScript = scripted.Steps(
		scripted.CallTool(session.SubmitReview, session.Verdict{
			Verdict: session.Approve, Summary: "Both cases are covered now.", Comments: []session.Finding{},
		}),
	)
)
