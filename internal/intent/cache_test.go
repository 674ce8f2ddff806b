package intent

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParse_CacheIsCorrectAndBounded(t *testing.T) {
	for range 2 {
		require.Equal(t, Intent{Kind: Approve}, Parse("@implementer go ahead", "implementer"))
		require.Equal(t, Intent{}, Parse("@implementer go ahead", "reviewer"))
		require.Equal(t, Intent{Kind: Approve, Notes: "Keep it short."}, Parse("/approve Keep it short.", "bot"))
		require.Equal(t, Intent{IsConditionalApproval: true}, Parse("lgtm if the tests pass", "bot"))
	}
	parseCache.Lock()
	for i := 0; len(parseCache.intents) < maxCacheEntries; i++ {
		parseCache.intents[sha256.Sum256(fmt.Append(nil, i))] = Intent{}
	}
	parseCache.Unlock()
	Parse("One more.")
	parseCache.Lock()
	defer parseCache.Unlock()
	require.LessOrEqual(t, len(parseCache.intents), maxCacheEntries)
}
