package llm

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"
	"github.com/tidwall/gjson"

	"samovar/internal/config"
)

const (
	defaultContextTokens = 128_000
	// maxDefaultContextTokens keeps sessions below the length at which most providers raise their prices.
	maxDefaultContextTokens = 200_000
	defaultOutputTokens     = 16_384
	// reasoningOutputTokens is higher because reasoning counts against the output limit.
	reasoningOutputTokens = 64_000
	modelsTimeout         = 10 * time.Second
)

// SuggestedModels maps a provider to the model that `config init` offers.
var SuggestedModels = map[string]string{"anthropic": "claude-sonnet-5-6", "openai": "gpt-6.2-sol"}

// modelInfo is the model metadata from the catalog, the server or the model name. Unknown values are zero.
type modelInfo struct {
	modelFamily
	contextTokens, maxOutputTokens int
	hasReasoning, isTextOnly       bool
	price                          *config.Price
}

// modelFamily is a model's line and generation, which decide the request fields that it accepts.
type modelFamily struct {
	// vendor is "claude", "gpt", "gemini" or "".
	vendor string
	// version is 100 times the major version plus the minor one: 506 for 5.6.
	version int
}

func (f modelFamily) isAtLeast(vendor string, version int) bool {
	return f.vendor == vendor && f.version >= version
}

var (
	dateSuffixPattern = regexp.MustCompile(`[-@]20\d\d-?\d\d-?\d\d$`)
	familyPattern     = regexp.MustCompile(`(?:^|\.)(claude|gpt|gemini)-(?:[a-z]+-)??(\d)(?:[.-](\d\d?))?(?:\D|$)`)
	// oSeriesPattern matches OpenAI's first reasoning models, which take the requests of GPT-5.
	oSeriesPattern = regexp.MustCompile(`^o\d(-|$)`)
)

func parseFamily(name string) modelFamily {
	name = strings.ToLower(path.Base(name))
	if oSeriesPattern.MatchString(name) {
		return modelFamily{"gpt", 500}
	}
	match := familyPattern.FindStringSubmatch(name)
	if match == nil || strings.Contains(name, "gpt-oss") {
		return modelFamily{}
	}
	major, _ := strconv.Atoi(match[2])
	minor, _ := strconv.Atoi(match[3])
	return modelFamily{match[1], 100*major + minor}
}

// findModelInfo looks name up under the host that serves it. Behind another host, such as a gateway,
// Anthropic's, OpenAI's and Google's models keep their vendors' limits and prices.
func findModelInfo(host, name string) modelInfo {
	catalogEntry, found := getCatalog()[host][name]
	if !found {
		id := dateSuffixPattern.ReplaceAllString(path.Base(name), "")
		if strings.HasPrefix(id, "claude-") {
			id = strings.ReplaceAll(id, ".", "-") // Gateways write 5.6 for 5-6.
		}
		catalogEntry = getCatalog()[vendorsKey][id]
	}
	catalogEntry.modelFamily = parseFamily(name)
	if catalogEntry.isAtLeast("claude", 400) || catalogEntry.isAtLeast("gpt", 500) ||
		catalogEntry.isAtLeast("gemini", 300) {
		catalogEntry.hasReasoning = true
	}
	return catalogEntry
}

// vendorsKey is the catalog's key for the models that Anthropic, OpenAI and Google serve themselves.
const vendorsKey = ""

// recentModels are newer than the catalog. The prices are the vendors' list prices of January 2027.
var recentModels = []catwalk.Model{
	newRecentModel("claude-fable-5-2", 8, 40, 0.2),
	newRecentModel("claude-mythos-5-2", 8, 40, 0.2),
	newRecentModel("claude-opus-5-6", 4, 20, 0.2),
	newRecentModel("claude-sonnet-5-6", 2, 10, 0.1),
	newRecentModel("claude-haiku-5-5", 0.1, 0.5, 0.01),
	newRecentModel("gpt-6.2-astra", 8, 40, 0.4),
	newRecentModel("gpt-6.2-sol", 2, 10, 0.1),
	newRecentModel("gpt-6.3-astra", 8, 40, 0.4),
}

func newRecentModel(id string, input, output, cacheRead float64) catwalk.Model {
	return catwalk.Model{
		ID: id, ContextWindow: 1_000_000, DefaultMaxTokens: 128_000, CanReason: true,
		CostPer1MIn: input, CostPer1MOut: output, CostPer1MInCached: 1.25 * input, CostPer1MOutCached: cacheRead,
	}
}

// getCatalog returns the known models by host and name.
var getCatalog = sync.OnceValue(func() map[string]map[string]modelInfo {
	catalog := map[string]map[string]modelInfo{}
	addModels := func(host string, models []catwalk.Model) {
		if catalog[host] == nil {
			catalog[host] = map[string]modelInfo{}
		}
		for _, m := range models {
			catalogEntry := modelInfo{
				contextTokens: int(m.ContextWindow), maxOutputTokens: int(m.DefaultMaxTokens),
				hasReasoning: m.CanReason,
				price:        convertPrice(m),
			}
			catalog[host][m.ID], catalog[host][dateSuffixPattern.ReplaceAllString(m.ID, "")] = catalogEntry,
				catalogEntry
		}
	}
	addModels(vendorsKey, recentModels)
	for _, provider := range embedded.GetAll() {
		if slices.Contains([]string{"anthropic", "openai", "gemini"}, string(provider.ID)) {
			addModels(vendorsKey, provider.Models)
		} else if host := parseHost(provider.APIEndpoint); host != "" {
			addModels(host, provider.Models)
		}
	}
	return catalog
})

func parseHost(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}

// fetchAnthropicInfo asks the Models API. Most compatible servers lack it, so an error leaves the defaults.
func (c *Client) fetchAnthropicInfo(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, modelsTimeout)
	defer cancel()
	raw, _ := c.send(ctx, http.MethodGet, "/v1/models/"+url.PathEscape(c.settings.Name), nil, nil)
	model := gjson.ParseBytes(raw.Body)
	c.info.contextTokens, c.info.maxOutputTokens = int(model.Get("max_input_tokens").Int()),
		int(model.Get("max_tokens").Int())
	if model.Get("capabilities.thinking.types.adaptive.supported").Bool() && !c.hasAdaptiveThinking() {
		c.info.modelFamily, c.info.hasReasoning = modelFamily{"claude", firstAdaptiveClaude}, true
	}
}

// setLimits derives the token limits from the settings and c.info.
func (c *Client) setLimits() {
	m, modelMetadata := c.settings, c.info
	if modelMetadata.contextTokens == 0 && modelMetadata.hasReasoning {
		// the smallest window of the families that parseFamily knows
		modelMetadata.contextTokens = maxDefaultContextTokens
	}
	c.ContextTokens = cmp.Or(m.ContextTokens, min(modelMetadata.contextTokens, maxDefaultContextTokens),
		defaultContextTokens)
	window := cmp.Or(m.ContextTokens, modelMetadata.contextTokens, c.ContextTokens)
	switch {
	case c.api == APIOllama:
		c.ContextTokens, window = modelMetadata.contextTokens, modelMetadata.contextTokens
	case modelMetadata.vendor == "claude", modelMetadata.vendor == "gpt":
		// Nobody hosts these with a smaller window, so context_tokens need not hold the reply too.
		window = max(window, modelMetadata.contextTokens)
	}
	c.OutputTokens = min(defaultOutputTokens, c.ContextTokens/4)
	if modelMetadata.hasReasoning {
		c.OutputTokens = min(reasoningOutputTokens, window/3)
	}
	c.OutputTokens = cmp.Or(m.OutputTokens, min(c.OutputTokens, cmp.Or(modelMetadata.maxOutputTokens, c.OutputTokens)))
	c.MaxInputTokens = min(c.ContextTokens-min(c.OutputTokens, c.ContextTokens/4), window-c.OutputTokens)
	c.TextOnly = modelMetadata.isTextOnly
	if m.Images != nil {
		c.TextOnly = !*m.Images
	}
}
