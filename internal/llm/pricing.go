package llm

import (
	"cmp"
	"strings"

	"charm.land/catwalk/pkg/catwalk"

	"samovar/internal/config"
	"samovar/internal/session"
)

// FallbackPrice is counted for a model that needs a key and has no known price, so that the dollar limits hold.
// It is the price of the vendors' most expensive general models.
var FallbackPrice = config.Price{Input: 10, Output: 50, CacheRead: new(1.0), CacheWrite: new(12.5)}

// convertPrice returns nil for a model on a flat-rate plan.
func convertPrice(m catwalk.Model) *config.Price {
	if m.CostPer1MIn == 0 && m.CostPer1MOut == 0 {
		return nil
	}
	// The catalog has the price of a cache read in either field, and 0 for an unknown one.
	cacheReadPrice := m.CostPer1MIn
	for _, cachePrice := range []float64{m.CostPer1MInCached, m.CostPer1MOutCached} {
		if cachePrice > 0 {
			cacheReadPrice = min(cacheReadPrice, cachePrice)
		}
	}
	cacheWritePrice := max(m.CostPer1MIn, m.CostPer1MInCached)
	return &config.Price{
		Input: m.CostPer1MIn, Output: m.CostPer1MOut, CacheRead: &cacheReadPrice, CacheWrite: &cacheWritePrice,
	}
}

// getPrice returns nil if calls are not billed by the token.
func (c *Client) getPrice() *config.Price {
	hasKey := c.settings.APIKey != "" && c.settings.APIKey != config.PlaceholderKey || len(c.settings.Headers) > 0
	price := cmp.Or(c.settings.Price, c.info.price)
	switch {
	case c.IsSubscription():
		return nil
	case price == nil && hasKey:
		return &FallbackPrice
	}
	return price
}

// IsBilled reports whether calls to m or its vision model cost money. Only then does a dollar limit apply.
func IsBilled(m config.Model) bool {
	if m.Vision != nil && IsBilled(*m.Vision) {
		return true
	}
	c, err := newClient(m)
	if err != nil {
		return false
	}
	price := c.getPrice()
	return price != nil && price.Input+price.Output > 0
}

// UsesFallbackPrice reports whether a call is counted at FallbackPrice, unless the provider reports its cost.
func (c *Client) UsesFallbackPrice() bool { return c.getPrice() == &FallbackPrice }

// addCost returns the reply's usage with its cost, which comes from model.price, the provider's report,
// the catalog or FallbackPrice, in that order.
func (c *Client) addCost(api API, reply Reply) session.Usage {
	usage, price := reply.Usage, c.getPrice()
	if reply.reportedUSD != nil && c.settings.Price == nil {
		usage.USD, usage.Priced = *reply.reportedUSD, true
		return usage
	}
	if price == nil || usage == (session.Usage{}) {
		return usage
	}
	if api == APIChat && c.info.vendor == "claude" {
		reply.oneHourCacheWriteTokens = usage.CacheWrite // see addChatCacheBreakpoints
	}
	cacheReadPrice, cacheWritePrice := *cmp.Or(price.CacheRead, &price.Input), *cmp.Or(price.CacheWrite, &price.Input)
	const hourWriteFactor = 2 / 1.25 // of the five-minute price
	inputCost := float64(usage.Input)*price.Input + float64(usage.CacheRead)*cacheReadPrice +
		(float64(usage.CacheWrite-reply.oneHourCacheWriteTokens)+
			float64(reply.oneHourCacheWriteTokens)*hourWriteFactor)*cacheWritePrice
	inputFactor, outputFactor := 1.0, 1.0
	if price == c.info.price {
		inputFactor, outputFactor = c.getLongPromptFactors(usage.PromptTokens())
	}
	usage.USD = (inputCost*inputFactor + float64(usage.Output)*price.Output*outputFactor) / 1e6
	usage.Priced, usage.Estimated = true, usage.USD > 0 && (reply.Incomplete || c.UsesFallbackPrice())
	return usage
}

// getLongPromptFactors returns the multipliers of the list price, which rises with the prompt's length on some models.
func (c *Client) getLongPromptFactors(promptTokens int64) (input, output float64) {
	name, modelMetadata := c.settings.Name, c.info
	switch {
	case promptTokens > 100_000 && modelMetadata.isAtLeast("claude", 505) && strings.Contains(name, "haiku"):
		return 5, 5
	case promptTokens > 200_000 && modelMetadata.vendor == "gemini" && !strings.Contains(name, "flash"),
		promptTokens > 200_000 && modelMetadata.vendor == "claude" && modelMetadata.version < 406,
		promptTokens > 272_000 && modelMetadata.isAtLeast("gpt", 504):
		return 2, 1.5
	}
	return 1, 1
}
