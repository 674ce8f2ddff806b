//go:build interop

package engines_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"samovar/internal/config"
	"samovar/internal/session"
	"samovar/internal/testkit/enginetest"
	"samovar/internal/testkit/scripted"
)

var (
	claudeCode = engineVariant{"claude-code", "anthropic", "Bash", "mcp__samovar__"}
	openCode   = engineVariant{"opencode", "openai", "bash", "samovar_"}
)

// usePinnedCLIs makes sure that no other installation of either CLI is run.
func usePinnedCLIs(t *testing.T) {
	bin, err := filepath.Abs("../../../.cache/clis/bin")
	require.NoError(t, err)
	for _, name := range []string{"claude", "opencode"} {
		_, err := os.Stat(filepath.Join(bin, name))
		require.NoError(t, err, "run scripts/interop/clis.sh")
	}
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func TestInteropConformance(t *testing.T) {
	usePinnedCLIs(t)
	runConformanceSuite(t, claudeCode, openCode)
}

func TestInteropOpenCode_UsesMessagesAPI(t *testing.T) {
	usePinnedCLIs(t)
	variant := openCode
	variant.provider = "anthropic"
	testMakesChange(t, variant)
	testEnforcesDenyCommands(t, variant)
	testReturnsSignatures(t, variant)
}

func TestInteropOpenCode_UsesResponsesAPI(t *testing.T) {
	usePinnedCLIs(t)
	variant := openCode
	variant.provider = "responses"
	for _, test := range []func(*testing.T, engineVariant){
		testMakesChange, testSendsScreenshots, testEnforcesDenyTools, testEnforcesDenyCommands, testReturnsSignatures,
		testSendsLimitNotice,
	} {
		test(t, variant)
	}
}

var replyDelay = flag.Duration("reply-delay", 12*time.Second,
	"how long the model takes in TestInteropCLIs_WaitForSlowReply")

// currentModels pairs each CLI and API with a model whose name brings that API's strictest rules.
var currentModels = map[engineVariant]string{
	claudeCode: "claude-opus-5-6",
	{"opencode", "anthropic", "bash", "samovar_"}: "claude-sonnet-5-6",
	{"opencode", "responses", "bash", "samovar_"}: "gpt-6.2-sol",
	openCode: "gpt-5.5",
}

func TestInteropCLIs_WaitForSlowReply(t *testing.T) {
	usePinnedCLIs(t)
	for variant, name := range currentModels {
		t.Run(variant.engine+"/"+variant.provider, func(t *testing.T) {
			t.Parallel()
			f := variant.newFixture(t, func(r scripted.Request) scripted.Reply {
				if r.Turn > 0 {
					return variant.newChangeReply()
				}
				time.Sleep(*replyDelay)
				return variant.newShellReply("echo late")
			})
			f.Settings.Model.Name, f.Limits.SessionTime = name, *replyDelay+3*time.Minute
			f.requireSuccess()
			require.Len(t, f.model.Requests(), 2, "the slow call is not repeated")
			require.Positive(t, f.getLastRequest().SignatureCount)
			limit := gjson.GetBytes(f.getLastRequest().Body, "[max_tokens,max_output_tokens,max_completion_tokens].0")
			require.GreaterOrEqual(t, limit.Int(), int64(64_000))
		})
	}
}

func TestInteropOpenCode_IsConfinedToWorkspace(t *testing.T) {
	usePinnedCLIs(t)
	outsideReadReply := scripted.CallTool("read", scripted.Args{"filePath": "/etc/passwd"})
	outsideReadReply.Calls[0].ID = scripted.NoID // which would be fatal to opencode
	f := openCode.newFixture(t, scripted.Steps(outsideReadReply, openCode.newChangeReply()))
	f.requireSuccess()
	require.NotContains(t, f.getLastRequest().LastResult(), "root:x")
	require.Subset(t, []string{"bash", "read", "edit", "write", "todowrite", "samovar_submit_change"},
		f.getLastRequest().Tools)
}

func TestInteropClaudeCode_UsesSubscriptionToken(t *testing.T) {
	usePinnedCLIs(t)
	f := claudeCode.newFixture(t, scripted.Steps(claudeCode.newShellReply("env"), claudeCode.newChangeReply()))
	f.Settings.Model = config.Model{
		Provider: "anthropic", BaseURL: f.model.URL, Name: "claude-sonnet-4-5", OAuthToken: "dummy-subscription-token",
	}
	require.False(t, f.requireSuccess().Usage.Priced)
	require.Equal(t, "Bearer dummy-subscription-token", f.getLastRequest().Header.Get("Authorization"))
	require.Contains(t, f.getLastRequest().Header.Get("Anthropic-Beta"), "oauth-")
	require.NotContains(t, enginetest.ListEntries(t, f.Task, session.TypeTool)[0].Tool.Text, "dummy-subscription-token")
}
