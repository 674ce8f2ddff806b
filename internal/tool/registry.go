// Package tool defines tools and enforces their permissions. Every tool call, by an engine or a front end, goes through
// a Registry.
package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"samovar/internal/config"
)

// The ways in which a call can fail before its tool runs.
var (
	ErrUnknown          = errors.New("no such tool")
	ErrDenied           = errors.New("blocked by the operator's permissions")
	ErrInvalidArguments = errors.New("invalid arguments")
)

// Definition is a tool that a model can call. Create one with Define.
type Definition struct {
	Name        string
	Description string
	// Schema describes the arguments, and is enforced. It may be narrowed after Define.
	Schema *jsonschema.Schema
	// ReadOnly promises that a call changes nothing.
	ReadOnly bool

	run func(context.Context, []byte) (any, error)
}

// Define makes a tool whose arguments are the struct A. Fields without omitempty
// are required, and a jsonschema tag describes a field to the model.
func Define[A any](name, description string, runTool func(context.Context, A) (any, error)) Definition {
	schema, err := jsonschema.For[A](nil)
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", name, err)) // A is not a JSON type
	}
	simplifySchema(schema)
	return Definition{Name: name, Description: description, Schema: schema,
		run: func(ctx context.Context, raw []byte) (any, error) {
			var args A
			if err := json.Unmarshal(raw, &args); err != nil {
				return nil, fmt.Errorf("%w: %w", ErrInvalidArguments, err)
			}
			return runTool(ctx, args)
		}}
}

// AsReadOnly returns t marked as changing nothing.
func (t Definition) AsReadOnly() Definition {
	t.ReadOnly = true
	return t
}

// Registry is a set of tools under one permission context.
type Registry struct {
	permissions config.Permissions
	tools       []Definition
}

// NewRegistry returns a registry that offers the tools in the order given.
func NewRegistry(permissions config.Permissions, tools ...Definition) *Registry {
	return &Registry{permissions, tools}
}

// IsPermitted reports whether the permissions leave a tool of that name usable. Case is ignored.
func IsPermitted(p config.Permissions, name string) bool {
	name = strings.ToLower(name)
	return !slices.ContainsFunc(p.DenyTools, func(tool string) bool { return strings.ToLower(tool) == name }) &&
		!slices.ContainsFunc(p.DenyPrefixes, func(prefix string) bool {
			return strings.HasPrefix(name, strings.ToLower(prefix))
		})
}

// ListPermitted returns the tools that are not blocked.
func (r *Registry) ListPermitted() []Definition {
	return slices.DeleteFunc(slices.Clone(r.tools), func(t Definition) bool {
		return !IsPermitted(r.permissions, t.Name)
	})
}

// Names returns the names of the offered tools.
func (r *Registry) Names() []string {
	var names []string
	for _, t := range r.ListPermitted() {
		names = append(names, t.Name)
	}
	return names
}

// Find returns the tool of that name, unless it is unknown or blocked.
func (r *Registry) Find(name string) (Definition, error) {
	i := slices.IndexFunc(r.tools, func(t Definition) bool { return t.Name == name })
	if i < 0 {
		return Definition{}, fmt.Errorf("%w: %q; the tools are %s", ErrUnknown, name, strings.Join(r.Names(), ", "))
	}
	if !IsPermitted(r.permissions, name) {
		return Definition{}, fmt.Errorf("%s is %w", name, ErrDenied)
	}
	return r.tools[i], nil
}

// Call checks a JSON object of arguments against the tool's schema and runs the tool.
func (r *Registry) Call(ctx context.Context, name string, arguments []byte) (any, error) {
	tool, err := r.Find(name)
	if err != nil {
		return nil, err
	}
	arguments, err = validateArguments(arguments, tool.Schema)
	if err != nil {
		return nil, fmt.Errorf("%w for %s: %w", ErrInvalidArguments, name, err)
	}
	return tool.run(ctx, arguments)
}

// WithOutputFilter returns the tool with a result that is text, and has passed through filter.
func (t Definition) WithOutputFilter(filter func(string) string) Definition {
	runTool := t.run
	t.run = func(ctx context.Context, raw []byte) (any, error) {
		result, err := runTool(ctx, raw)
		if err != nil {
			return nil, err
		}
		text, _ := FormatResult(result, nil)
		return filter(text), nil
	}
	return t
}

// FormatResult renders what Call returned for a model: a string as it is, anything else as JSON.
func FormatResult(result any, err error) (text string, isError bool) {
	if err != nil {
		return "Error: " + err.Error(), true
	}
	if s, ok := result.(string); ok {
		return s, false
	}
	encodedResult, err := json.Marshal(result)
	if err != nil {
		return FormatResult(nil, err)
	}
	return string(encodedResult), false
}
