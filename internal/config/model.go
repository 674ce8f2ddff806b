package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/net/http/httpguts"
)

// PlaceholderKey is the api_key of a server that needs none. It keeps OPENAI_API_KEY from being sent there.
const PlaceholderKey = "no-key-needed"

// JSONObject is a free-form mapping whose scalars keep their YAML types.
type JSONObject map[string]any

// reservedBodyFields carry the conversation, or select the model whose price the limits use.
var reservedBodyFields = []string{"model", "messages", "input", "system", "tools", "stream"}

// claudeAliases holds the names that Claude Code resolves itself. The API and the price list need a model ID.
var claudeAliases = map[string]string{
	"": "claude-opus-5-6", "default": "claude-opus-5-6", "opus": "claude-opus-5-6", "opusplan": "claude-opus-5-6",
	"sonnet": "claude-sonnet-5-6", "haiku": "claude-haiku-5-5", "fable": "claude-fable-5-2", "best": "claude-fable-5-2",
}

func resolveClaudeAlias(name string) string {
	name = strings.TrimSuffix(name, "[1m]")
	if id, isAlias := claudeAliases[strings.ToLower(name)]; isAlias {
		return id
	}
	return name
}

// ListSecrets returns the key, the token and the header values, each also without its authentication scheme.
func (m Model) ListSecrets() []string { return collectSecrets(reflect.ValueOf(m), "") }

// authSchemePattern matches the start of a header value such as "Bearer TOKEN".
var authSchemePattern = regexp.MustCompile(`(?i)^\s*(bearer|basic|token|key|api-?key)\s+`)

// checkHeaders names no header in its errors, because a misplaced colon would put a secret in the name.
func checkHeaders(headers map[string]string) error {
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New(`a header name is not valid: write each header as "Name: value"`)
		}
		if value == "" {
			return errors.New(`a header has no value: write each header as "Name: value"`)
		}
	}
	return nil
}

func (d *decoder) decodeExtraBody(source *yamlNode, target *JSONObject, path string) error {
	for _, entry := range source.entries {
		if slices.Contains(reservedBodyFields, entry.key.text) {
			return d.newError(entry.key, path,
				fmt.Sprintf("Samovar sets the field %q itself: remove it", entry.key.text))
		}
	}
	value, err := d.decodeJSON(source, path)
	if err == nil {
		*target = value.(map[string]any)
	}
	return err
}

// decodeJSON converts n to the value that encoding/json writes for it.
func (d *decoder) decodeJSON(source *yamlNode, path string) (value any, err error) {
	switch {
	case source.kind == nullNode:
		return nil, nil
	case source.kind == mappingNode:
		fields := map[string]any{}
		for _, entry := range source.entries {
			if strings.Contains(entry.key.text, ":") && entry.value.kind == nullNode {
				return nil, d.newError(entry.key, path, "put a space after the colon")
			}
			if fields[entry.key.text], err = d.decodeJSON(entry.value, joinKey(path, entry.key.text)); err != nil {
				return nil, err
			}
		}
		return fields, nil
	case source.kind == sequenceNode:
		items := make([]any, len(source.items))
		for index, item := range source.items {
			if items[index], err = d.decodeJSON(item, path); err != nil {
				return nil, err
			}
		}
		return items, nil
	case slices.Contains([]string{"!!int", "!!float", "!!bool"}, source.tag):
		err = yaml.Unmarshal([]byte(source.text), &value)
	default:
		value, err = d.env.expand(source.text, path)
	}
	if err != nil {
		return nil, d.newError(source, path, err)
	}
	return value, nil
}

// printJSON is the inverse of decodeJSON.
func (p printer) printJSON(value any) *yaml.Node {
	switch value := value.(type) {
	case nil:
		return newPlainScalar("null")
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: p.printString(value, "")}
	case JSONObject:
		return p.printJSON(map[string]any(value))
	case map[string]any:
		fields := &yaml.Node{Kind: yaml.MappingNode}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			fields.Content = append(fields.Content, p.printJSON(key), p.printJSON(value[key]))
		}
		return fields
	case []any:
		items := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value {
			items.Content = append(items.Content, p.printJSON(item))
		}
		return items
	}
	return newPlainScalar(value)
}
