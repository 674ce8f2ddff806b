package telegram

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"

	"samovar/internal/chat/telegram/botapi"
	"samovar/internal/text"
)

// splitMessages converts markdown to messages within Telegram's limits.
func splitMessages(markdown string) []botapi.Content {
	units, entities := convertSpans(text.ParseStyledSpans(markdown))
	var parts []botapi.Content
	for start := 0; start < len(units); {
		end := min(start+botapi.MaxTextLength, len(units))
		if len(entities) > botapi.MaxEntities {
			end = min(end, entities[botapi.MaxEntities].Offset)
		}
		end = start + findSplitIndex(units[start:], end-start)
		messagePart := botapi.Content{Text: string(utf16.Decode(units[start:end]))}
		for _, e := range entities {
			if e.Offset >= end {
				break
			}
			entityStart := max(e.Offset, start)
			e.Offset, e.Length = entityStart-start, min(e.Offset+e.Length, end)-entityStart
			messagePart.Entities = append(messagePart.Entities, e)
		}
		for len(entities) > 0 && entities[0].Offset+entities[0].Length <= end {
			entities = entities[1:]
		}
		start = end
		if strings.TrimSpace(messagePart.Text) != "" {
			parts = append(parts, messagePart)
		}
	}
	return parts
}

// convertSpans returns the text in Telegram's units, and its entities in order. Two entities cover
// either the same text or none in common.
func convertSpans(spans []text.Span) (units []uint16, entities []botapi.Entity) {
	for len(spans) > 0 {
		style, start := spans[0].Style, len(units)
		var spanText strings.Builder
		for ; len(spans) > 0 && spans[0].Style == style; spans = spans[1:] {
			spanText.WriteString(spans[0].Text)
		}
		units = append(units, utf16.Encode([]rune(spanText.String()))...)
		addEntity := func(isApplicable bool, kind, address string) {
			if isApplicable {
				entities = append(entities, botapi.Entity{
					Type: kind, Offset: start, Length: len(units) - start, URL: address,
				})
			}
		}
		// Code takes no other formatting.
		code := style.Code || style.Block
		isLink := !code && isLinkable(style.URL)
		addEntity(style.Block, "pre", "")
		addEntity(style.Code, "code", "")
		addEntity(style.Bold && !code, "bold", "")
		addEntity(style.Italic && !code, "italic", "")
		addEntity(style.Strikethrough && !code, "strikethrough", "")
		addEntity(isLink, "text_link", style.URL)
		if style.URL != "" && !isLink && style.URL != spanText.String() {
			units = append(units, utf16.Encode([]rune(" ("+style.URL+")"))...)
		}
	}
	return units, entities
}

// isLinkable is false for tg:// URLs, which act inside the app, and hosts such as
// localhost, which Telegram refuses.
func isLinkable(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && strings.Contains(u.Hostname(), ".")
}

// findSplitIndex returns how many units go in a message of at most capacity units. It prefers a line
// boundary, then a word boundary, and never splits a surrogate pair.
func findSplitIndex(units []uint16, capacity int) int {
	if capacity == len(units) {
		return capacity
	}
	for _, separator := range []uint16{'\n', ' '} {
		for i, unit := range slices.Backward(units[capacity/2 : capacity]) {
			if unit == separator {
				return capacity/2 + i + 1
			}
		}
	}
	if units[capacity]&0xfc00 == 0xdc00 { // the second half of a surrogate pair
		return capacity - 1
	}
	return capacity
}

// convertToMarkdown restores the code and the links that Telegram's apps take out of what a person types.
func convertToMarkdown(userText string, entities []botapi.Entity) string {
	units := utf16.Encode([]rune(userText))
	var out strings.Builder
	offset := 0
	for _, e := range entities {
		end := e.Offset + e.Length
		if e.Offset < offset || end < e.Offset || end > len(units) {
			continue
		}
		innerText := string(utf16.Decode(units[e.Offset:end]))
		switch e.Type {
		case "code":
			innerText = text.FormatCodeSpan(innerText)
		case "pre":
			innerText = "\n" + text.FormatCodeBlock(innerText) + "\n"
		case "text_link":
			innerText += " (" + e.URL + ")"
		default:
			continue
		}
		out.WriteString(string(utf16.Decode(units[offset:e.Offset])) + innerText)
		offset = end
	}
	return strings.TrimSpace(out.String() + string(utf16.Decode(units[offset:])))
}
