package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// schemaField is one key of a settings struct.
type schemaField struct {
	key, rule string
	value     reflect.Value
}

// listFields returns the fields of a settings struct in order, including those of embedded structs.
func listFields(section reflect.Value) []schemaField {
	var fields []schemaField
	for _, f := range reflect.VisibleFields(section.Type()) {
		if key := f.Tag.Get("yaml"); key != "" && key != "-" && !f.Anonymous {
			fields = append(fields, schemaField{key, f.Tag.Get("is"), section.FieldByIndex(f.Index)})
		}
	}
	return fields
}

// listKeyPaths lists every dotted key under a struct type. Lists and maps of structs are not entered.
func listKeyPaths(structType reflect.Type, prefix string) []string {
	var paths []string
	for _, field := range listFields(reflect.New(structType).Elem()) {
		paths = append(paths, prefix+field.key)
		fieldType := field.value.Type()
		if fieldType.Kind() == reflect.Pointer {
			fieldType = fieldType.Elem()
		}
		if fieldType.Kind() == reflect.Struct && fieldType != structType {
			paths = append(paths, listKeyPaths(fieldType, prefix+field.key+".")...)
		}
	}
	return paths
}

// suggestKey returns a hint for key, which structType does not have.
func suggestKey(key string, structType, root reflect.Type) string {
	var keys []string
	for _, field := range listFields(reflect.New(structType).Elem()) {
		keys = append(keys, field.key)
	}
	if strings.HasPrefix(key, "\u00a0") {
		return "indent with plain spaces, not non-breaking ones"
	}
	otherPaths := slices.DeleteFunc(listKeyPaths(root, ""), func(path string) bool {
		return path != key && !strings.HasSuffix(path, "."+key)
	})
	// A key that exists elsewhere is more likely misplaced than misspelled, unless the edit distance is 1.
	if similarKey := findSimilarKey(key, keys); similarKey != "" &&
		(len(otherPaths) == 0 || computeEditDistance(key, similarKey) == 1) {
		return fmt.Sprintf("did you mean %q?", similarKey)
	} else if len(otherPaths) > 0 {
		path := slices.MinFunc(otherPaths, func(a, b string) int {
			return strings.Count(a, ".") - strings.Count(b, ".")
		})
		if parent, lastSegment, ok := strings.CutLast(path, "."); ok {
			return fmt.Sprintf("did you mean %q, indented under %q?", lastSegment, parent)
		}
		return "it belongs at the top level: check its indentation"
	}
	return "the keys here are " + strings.Join(keys, ", ")
}

// findSimilarKey returns the choice that word is a likely typo of, or "".
func findSimilarKey(word string, choices []string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	bestKey, minDistance := "", 2+len(word)/4
	for _, choice := range choices {
		if d := computeEditDistance(word, choice); d < minDistance {
			bestKey, minDistance = choice, d
		}
	}
	return bestKey
}

func computeEditDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
