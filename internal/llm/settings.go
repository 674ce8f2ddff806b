package llm

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// firstAdaptiveClaude is the first version that chooses its own thinking budget.
	firstAdaptiveClaude = 406
	minThinkingBudget   = 1024
)

// thinkingBudgets translates model.effort for the Claude models that take a budget in tokens.
var thinkingBudgets = map[string]int{"minimal": minThinkingBudget, "low": 4000, "": 16_000, "medium": 16_000}

func (c *Client) hasAdaptiveThinking() bool { return c.info.isAtLeast("claude", firstAdaptiveClaude) }

// applySettings sets the fields that depend on the model and its settings, in Samovar's own requests and in relayed
// ones.
func (c *Client) applySettings(api API, body object) {
	body["model"] = c.settings.Name
	if c.info.hasReasoning && (c.info.vendor == "claude" || c.info.vendor == "gpt") {
		// These models reject sampling parameters while they reason.
		applyMergePatch(body, object{"temperature": nil, "top_p": nil, "top_k": nil})
	}
	switch api {
	case APIMessages:
		c.applyMessagesSettings(body)
	case APIResponses:
		c.applyResponsesSettings(body)
	case APIChat:
		c.applyChatSettings(body)
	case APIOllama:
		c.applyOllamaSettings(body)
	}
	applyMergePatch(body, c.settings.ExtraBody)
}

// mayAddThinking is false for a request that forces a tool call, which Claude rejects together with thinking.
func (c *Client) mayAddThinking(body object) bool {
	choice := gjson.ParseBytes(encodeJSON(body["tool_choice"]))
	isForced := slices.Contains([]string{"any", "tool", "required", "function"},
		cmp.Or(choice.Str, choice.Get("type").Str))
	return !isForced && (c.settings.Effort != "" || !c.SkipDefaultThinking)
}

func (c *Client) applyMessagesSettings(body object) {
	effort := c.settings.Effort
	hasBudget := c.info.isAtLeast("claude", 307) && !c.hasAdaptiveThinking()
	maxTokens := int(gjson.ParseBytes(encodeJSON(body["max_tokens"])).Int())
	budget := min(cmp.Or(thinkingBudgets[effort], 32_000), maxTokens/2)
	requestedThinking := gjson.ParseBytes(encodeJSON(body["thinking"]))
	// model.output_tokens may have lowered max_tokens below a program's budget, which the API rejects.
	exceedsOutput := requestedThinking.Get("budget_tokens").Int() >= int64(max(maxTokens, 1))
	if exceedsOutput {
		delete(body, "thinking")
	}
	switch {
	case effort == "none":
		delete(body, "thinking") // Current models reject "disabled", and think regardless.
		return
	case !exceedsOutput && !c.mayAddThinking(body):
	case c.hasAdaptiveThinking() && requestedThinking.Get("type").Str != "adaptive":
		body["thinking"] = object{"type": "adaptive", "display": "summarized"}
	case hasBudget && budget >= minThinkingBudget && (body["thinking"] == nil || effort != ""):
		body["thinking"] = object{"type": "enabled", "budget_tokens": budget}
	}
	if effort != "" && !hasBudget {
		applyMergePatch(body, object{"output_config": object{"effort": effort}})
	}
}

func (c *Client) applyResponsesSettings(body object) {
	body["store"] = false
	// An unknown name may be an Azure deployment of a reasoning model. The others reject "include".
	if c.info.vendor != "gpt" || c.info.hasReasoning {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	effort := c.settings.Effort
	if c.info.isAtLeast("gpt", 501) && c.info.version < 505 && !strings.Contains(c.settings.Name, "-pro") {
		effort = cmp.Or(effort, "medium") // These reason only when asked.
	}
	if effort != "" {
		applyMergePatch(body, object{"reasoning": object{"effort": effort}})
	}
	if c.info.isAtLeast("gpt", 506) && c.isHostInDomains("api.openai.com") {
		body["prompt_cache_options"] = object{"ttl": "30m"}
	}
}

func (c *Client) applyChatSettings(body object) {
	if string(encodeJSON(body["stream"])) == "true" {
		body["stream_options"] = object{"include_usage": true}
	}
	// OpenAI's reasoning models reject max_tokens, and many other servers know nothing else.
	if limit := body["max_tokens"]; limit != nil && (c.isOpenAIService() || c.info.isAtLeast("gpt", 500)) {
		applyMergePatch(body, object{"max_tokens": nil, "max_completion_tokens": limit})
	}
	switch {
	case c.settings.Effort != "":
		body["reasoning_effort"] = c.settings.Effort
	case c.info.isAtLeast("claude", 400) && c.isHostInDomains("openrouter.ai", "ai-gateway.vercel.sh") &&
		c.mayAddThinking(body):
		body["reasoning"] = object{"enabled": true}
	}
	if c.info.vendor == "claude" {
		body["messages"] = addChatCacheBreakpoints(encodeJSON(body["messages"]))
	}
}

// applyOllamaSettings leaves "think" out by default, which turns it on for the models that support it.
func (c *Client) applyOllamaSettings(body object) {
	switch effort := c.settings.Effort; effort {
	case "":
	case "none":
		body["think"] = false
	default:
		body["think"] = effort
	}
}

// applyMergePatch follows RFC 7396: objects are merged, nil deletes a field, and any other value replaces it.
func applyMergePatch(target, patch object) {
	for name, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(target, name)
		case object:
			var fields map[string]json.RawMessage
			_ = json.Unmarshal(encodeJSON(target[name]), &fields) // Any other type is replaced.
			nestedObject := object{}
			for key, field := range fields {
				nestedObject[key] = field
			}
			applyMergePatch(nestedObject, value)
			target[name] = nestedObject
		default:
			target[name] = value
		}
	}
}
