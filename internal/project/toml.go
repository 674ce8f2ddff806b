package project

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// tomlTable is a decoded TOML table.
type tomlTable = map[string]any

// parseTOML returns nil for invalid content, which the project's own tools report when the checks run.
func parseTOML(content string) tomlTable {
	document := tomlTable{}
	if toml.Unmarshal([]byte(strings.TrimPrefix(content, "\ufeff")), &document) != nil {
		return nil
	}
	return document
}

// getTOMLValue returns the value at the dotted key whose parts are keys, or nil.
func getTOMLValue(value any, keys ...string) any {
	for _, key := range keys {
		table, _ := value.(tomlTable)
		value = table[key]
	}
	return value
}

// containsTOMLEntry reports whether matches holds for key and value, or for any entry nested in value.
// The elements of an array have the array's key.
func containsTOMLEntry(key string, value any, matches func(key string, value any) bool) bool {
	switch value := value.(type) {
	case tomlTable:
		for childKey, child := range value {
			if containsTOMLEntry(childKey, child, matches) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, func(element any) bool { return containsTOMLEntry(key, element, matches) })
	}
	return matches(key, value)
}

// newTOMLExtractor returns a function for Toolchain.RunnerSettings that extracts the values at keyPaths.
// All of an invalid file counts as settings.
func newTOMLExtractor(keyPaths ...[]string) func(content string) any {
	return func(content string) any {
		document := parseTOML(content)
		if document == nil {
			return content
		}
		var values []any
		for _, keys := range keyPaths {
			values = append(values, getTOMLValue(document, keys...))
		}
		return values
	}
}
