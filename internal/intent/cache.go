package intent

import (
	"crypto/sha256"
	"fmt"
	"sync"
)

// maxCacheEntries keeps the cache at about a megabyte.
const maxCacheEntries = 8192

// parseCache holds parsed comments by hash: every decision on a thread parses all its comments again, which is nearly
// all of its cost.
var parseCache struct {
	sync.Mutex
	intents map[[sha256.Size]byte]Intent
}

// Parse returns the intent of the comment body, for a bot with the logins botLogins.
func Parse(body string, botLogins ...string) Intent {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %s", botLogins, body))
	parseCache.Lock()
	parsedIntent, isCached := parseCache.intents[digest]
	parseCache.Unlock()
	if isCached {
		return parsedIntent
	}
	// An intent with Notes is not cached, because they can be as long as the comment.
	parsedIntent = parseUncached(body, botLogins)
	if parsedIntent.Notes == "" {
		parseCache.Lock()
		defer parseCache.Unlock()
		if parseCache.intents == nil || len(parseCache.intents) == maxCacheEntries {
			parseCache.intents = map[[sha256.Size]byte]Intent{}
		}
		// An empty substring would retain body.
		parseCache.intents[digest] = Intent{
			Kind: parsedIntent.Kind, IsConditionalApproval: parsedIntent.IsConditionalApproval,
		}
	}
	return parsedIntent
}
