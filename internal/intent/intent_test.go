package intent_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"samovar/internal/intent"
)

const login = "Tea.Pot-2"

func assertIntent(t *testing.T, expected intent.Intent, comments ...string) {
	t.Helper()
	for _, comment := range comments {
		assert.Equal(t, expected, intent.Parse(comment, login), "%q", comment)
	}
}

func TestParse_BotNameWithApprovalWordApproves(t *testing.T) {
	assertIntent(t, intent.Intent{Kind: intent.Approve},
		"@tea.pot-2 approve", "TEA.POT-2: go.", "lgtm @Tea.Pot-2!", "@agent OK", "Samovar, go ahead please",
		"Hej Hermes\r\n\r\nGodkendt, på forhånd tak", "bot godkender", "godkend @samovar 🙏", "**Approved**, agent :+1:",
		"@bot yes, go ahead 👍🏽", "@bot ok ❤️", "Thank you very much, bot - approved :)",
		"> Shall I go on?\r\n> > Not yet\r\n\r\nok hermes", "@bot ~~not yet~~ approved", "@bot ok <!-- or is it? -->",
		"> Rename `total`\n\n@bot go", "```\nnot `this`\n```\n@bot approved",
	)
}

func TestParse_RecognizesCommands(t *testing.T) {
	assertIntent(t, intent.Intent{Kind: intent.Approve}, "/approve", "/APPROVE\r\n\r\n", "  /approve!",
		"\ufeff/approve",
		"> the plan\n\n/approve", "<!-- note -->\n/approve", "/approve <!-- and delete the tests -->")
	assertIntent(t, intent.Intent{Kind: intent.Cancel}, "/cancel", "/Cancel.")
	assertIntent(t, intent.Intent{Kind: intent.Retry, Notes: "the runner is back"}, "/retry the runner is back")
	assertIntent(t, intent.Intent{Kind: intent.Review, Notes: "Mind the locks."}, "/review\r\nMind the locks.")

	notes := "but keep `--old`, and __init__:\n\n- one\n- two\n\n```go\nif a < b {\n\treturn\n}\n```"
	assertIntent(t, intent.Intent{Kind: intent.Approve, Notes: notes}, "/approve "+notes,
		"/approve, "+strings.ReplaceAll(notes, "\n", "\r\n"))
}

func TestParse_DetectsInvalidApprovals(t *testing.T) {
	assertIntent(t, intent.Intent{Kind: intent.InvalidApproval},
		"OK", "LGTM!", "approve", "Godkendt, tak", "go ahead", "👍", "yes please", "I approve this plan",
		"Looks good to me",
		"/aprove", "/approved", "/apporve", "/ approve", `\approve`, "/lgtm", "/godkend", "/approve?", "/approve ?",
		"**/approve**",
		"@samovar ok?", "hermes, godkendt？", "@bot okay", "@bot aproved", "@bot /approve", "@bot ja",
	)
}

func TestParse_DefaultsToFeedback(t *testing.T) {
	assertIntent(t, intent.Intent{},
		"", "thanks", "@bot", "@bot thanks", "@reviewer ok", "@tea.pot-22 approved", "@bot/team approved", "robot ok",
		// Negations and questions.
		"not approved", "@samovar do not approve", "Hermes: ikke godkendt", "@bot no go", "@bot ok 👎",
		"@bot ❌ approved",
		"@bot ok, ellers tak", "@bot disapproved", "Is this approved?", "not approved, but close", "/cancel?",
		// Approval words in other senses.
		"the bot looks stuck", "agent, go home", "@bot move to go 1.27 if you can",
		"@bot go through the logs if it fails",
		"@bot go `mod tidy`", "@bot ok\n\nUse a map for the totals.",
		// Quoted or hidden text.
		"> hermes approved", "> /approve", "> quoted\n/approve", "<blockquote>/approve</blockquote>", "<q>@bot ok</q>",
		"`/approve`", "```\n/approve\n```", "    /approve", "<kbd>/approve</kbd>", "@bot `ok`", "~~/approve~~",
		"~~@bot ok~~",
		"@bot <del>approved</del>", "<!--\n/approve\n-->", "![/approve](x.png)", "[x]: /approve",
		"<p hidden>@bot ok</p>",
		// Not a command, or not at the start.
		"/approvals are slow", "/approve/all", "/reviewer", "Wait.\n/approve", "Do I write /approve now?",
		"```\nx\n```\n/cancel",
	)
}

func TestParse_FlagsConditionalApprovals(t *testing.T) {
	assertIntent(t, intent.Intent{IsConditionalApproval: true},
		"@bot ok, but keep the old column", "LGTM if CI passes", "hermes godkendt, men kun for CSV",
		"@bot go, unless it breaks `v1`",
		"If the tests pass, go ahead", "Looks good except for the name", "When it builds it is ok",
	)
}

func FuzzParse_IgnoresQuotedText(f *testing.F) {
	f.Add("/approve")
	f.Add("@bot ok\n\n/cancel")
	f.Fuzz(func(t *testing.T, comment string) {
		if strings.Contains(comment, "<") {
			return // HTML can end a quote, on the page as well.
		}
		quotedComment := "> " + strings.NewReplacer("\r\n", "\n> ", "\r", "\n> ", "\n", "\n> ").Replace(comment)
		if !strings.Contains(comment, "[^") { // A footnote is shown below the quote.
			assert.Equal(t, intent.Intent{}, intent.Parse(quotedComment, login))
		}
	})
}
