package scripted

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	bytesPerToken  = 4
	tokensPerImage = 1600
	// minCachedTokens is the shortest prefix that providers cache.
	minCachedTokens = 1024
	// cacheLookbackBlocks is how many blocks before a breakpoint are searched for a cache entry.
	cacheLookbackBlocks = 20
	defaultOutputTokens = 20
)

// prefix is a prompt as a provider sees it: a chain of blocks, each identified by a digest of all up to it.
type prefix []prefixBlock

type prefixBlock struct {
	digest string
	// tokens counts this block and all before it.
	tokens int
	// cacheTTL is set if the prompt up to here is to be cached.
	cacheTTL time.Duration
}

// add appends a block that consists of parts. It never writes to the caller's array, so a prefix can be copied.
func (p *prefix) add(parts ...string) {
	text := strings.Join(parts, "\x00")
	*p = append(slices.Clip(*p), prefixBlock{digest: p.sign(text), tokens: p.getTokens() + len(text)/bytesPerToken})
}

func (p *prefix) addImage(encodedImage string) {
	*p = append(slices.Clip(*p), prefixBlock{digest: p.sign(encodedImage), tokens: p.getTokens() + tokensPerImage})
}

// sign returns a signature that is valid only for text after exactly this prefix.
func (p prefix) sign(text string) string {
	previousSignature := ""
	if len(p) > 0 {
		previousSignature = p[len(p)-1].digest
	}
	digest := sha256.Sum256([]byte(previousSignature + text))
	return hex.EncodeToString(digest[:12])
}

func (p prefix) getTokens() int {
	if len(p) == 0 {
		return 0
	}
	return p[len(p)-1].tokens
}

// markCache applies a block's cache_control field to the last block.
func (p prefix) markCache(cacheControl gjson.Result) {
	switch {
	case !cacheControl.IsObject() || len(p) == 0:
	case cacheControl.Get("ttl").Str == "1h":
		p[len(p)-1].cacheTTL = time.Hour
	default:
		p[len(p)-1].cacheTTL = 5 * time.Minute
	}
}

// markAutomaticCache caches the whole prompt, as OpenAI does without being asked.
func (p prefix) markAutomaticCache() { p.markCache(gjson.Parse("{}")) }

// canonicalize returns JSON with sorted keys and without spaces, since providers compare values and not bytes.
func canonicalize(document string) string {
	var value map[string]any
	if json.Unmarshal([]byte(document), &value) != nil || value == nil {
		return "{}"
	}
	return encode(value)
}

// promptCache maps the digest of a cached prefix to its expiry.
type promptCache map[string]time.Time

// computeUsage splits the prompt's tokens into cache reads, cache writes and the rest, and updates the cache.
func (c promptCache) computeUsage(p prefix) Usage {
	now, readTokens, cachedTokens := time.Now(), 0, 0
	var breakpoints []prefixBlock
	for index, block := range p {
		if block.cacheTTL == 0 || block.tokens < minCachedTokens {
			continue
		}
		breakpoints, cachedTokens = append(breakpoints, block), block.tokens
		for _, earlierBlock := range p[max(index-cacheLookbackBlocks, 0) : index+1] {
			if now.Before(c[earlierBlock.digest]) {
				readTokens = max(readTokens, earlierBlock.tokens)
			}
		}
	}
	for _, block := range breakpoints {
		c[block.digest] = now.Add(block.cacheTTL)
	}
	return Usage{
		Input: p.getTokens() - cachedTokens, CacheRead: readTokens, CacheWrite: cachedTokens - readTokens,
		Output: defaultOutputTokens,
	}
}
