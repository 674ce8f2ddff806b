package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// simplifySchema removes what costs bytes in every request and breaks local servers' chat templates: type lists that
// allow null, and additionalProperties.
func simplifySchema(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if types := slices.DeleteFunc(slices.Clone(s.Types), func(t string) bool { return t == "null" }); len(types) == 1 {
		s.Type, s.Types = types[0], nil
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil {
		s.AdditionalProperties = nil
		if s.Properties == nil {
			s.Properties = map[string]*jsonschema.Schema{} // OpenAI refuses an object without it
		}
	}
	simplifySchema(s.Items)
	for _, property := range s.Properties {
		simplifySchema(property)
	}
}

// validateArguments returns arguments coerced to schema, or an error that says why they do not match it.
func validateArguments(arguments []byte, schema *jsonschema.Schema) ([]byte, error) {
	var value any = map[string]any{}
	if trimmedArguments := bytes.TrimSpace(arguments); len(trimmedArguments) > 0 && string(trimmedArguments) != "null" {
		if err := json.Unmarshal(trimmedArguments, &value); err != nil {
			return nil, fmt.Errorf("not valid JSON (%w); send one JSON object", err)
		}
	}
	value = coerceValue(value, schema)
	resolvedSchema, err := schema.Resolve(nil)
	if err != nil {
		return nil, err
	}
	if err := resolvedSchema.Validate(value); err != nil {
		return nil,
			errors.New(strings.NewReplacer("validating root: ", "", "validating /properties/", "").Replace(err.Error()))
	}
	return json.Marshal(value)
}

// coerceValue corrects unambiguous type errors: a number, list or object sent as a string, and null for an omitted
// field.
func coerceValue(value any, schema *jsonschema.Schema) any {
	if schema == nil {
		return value
	}
	if s, ok := value.(string); ok && schema.Type != "string" && schema.Type != "" {
		var decodedValue any
		if json.Unmarshal([]byte(s), &decodedValue) == nil {
			value = decodedValue
		}
	}
	switch v := value.(type) {
	case map[string]any:
		for name, field := range v {
			v[name] = coerceValue(field, schema.Properties[name])
			if v[name] == nil {
				delete(v, name)
			}
		}
	case []any:
		for i := range v {
			v[i] = coerceValue(v[i], schema.Items)
		}
	}
	return value
}
