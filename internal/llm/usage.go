package llm

import (
	"github.com/tidwall/gjson"

	"samovar/internal/session"
)

// parseOpenAIUsage reads a usage object whose fields start with inputName and outputName:
// "prompt" and "completion" in Chat Completions, "input" and "output" in Responses.
func parseOpenAIUsage(usage gjson.Result, inputName, outputName string) session.Usage {
	getMax := func(paths ...string) (count int64) {
		for _, path := range paths {
			count = max(count, usage.Get(path).Int())
		}
		return count
	}
	input, details := getMax(inputName+"_tokens"), inputName+"_tokens_details."
	cacheReadTokens := min(input, getMax(details+"cached_tokens", "cached_tokens", "prompt_cache_hit_tokens"))
	cacheWriteTokens := min(input-cacheReadTokens, getMax(details+"cache_write_tokens", "cache_creation_input_tokens"))
	// xAI and Google bill reasoning tokens but leave them out of the output count.
	output, reasoning := getMax(outputName+"_tokens"), getMax(outputName+"_tokens_details.reasoning_tokens")
	if reasoning > output {
		output += reasoning
	}
	output = max(output, getMax("total_tokens")-input)
	return session.Usage{
		Input: input - cacheReadTokens - cacheWriteTokens, CacheRead: cacheReadTokens, CacheWrite: cacheWriteTokens,
		Output: output,
	}
}

// parseReportedCost returns the cost in dollars that OpenRouter, Vercel or xAI put in usage, or nil.
func parseReportedCost(usage gjson.Result) *float64 {
	const ticksPerDollar = 1e10
	cost, ticks := usage.Get("cost"), usage.Get("cost_in_usd_ticks")
	switch {
	case ticks.Type == gjson.Number && ticks.Num >= 0:
		return new(ticks.Num / ticksPerDollar)
	case cost.Type != gjson.Number || cost.Num < 0:
		return nil
	case !usage.Get("is_byok").Bool():
		return new(cost.Num)
	}
	// With the operator's own upstream key, cost is only the gateway's fee.
	if upstream := max(usage.Get("cost_details.upstream_inference_cost").Num,
		usage.Get("market_cost").Num); upstream > 0 {
		return new(cost.Num + upstream)
	}
	return nil
}
