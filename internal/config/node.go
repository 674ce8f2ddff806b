package config

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// yamlNode is a YAML value with its aliases resolved. A scalar stays the text that
// was written, so that a branch called 1.10 is not read as a number.
type yamlNode struct {
	kind nodeKind
	line int
	text string
	// tag is the type that YAML gives a scalar, such as "!!int".
	tag string
	// isQuoted is true if a scalar is in quotes, and folded if YAML joined its lines without an explicit >.
	isQuoted, isFolded bool
	items              []*yamlNode
	entries            []mappingEntry
}

type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	sequenceNode
	mappingNode
)

type mappingEntry struct{ key, value *yamlNode }

func (n *yamlNode) getValue(key string) *yamlNode {
	for _, entry := range n.entries {
		if entry.key.text == key {
			return entry.value
		}
	}
	return nil
}

const (
	quoteHint = `put a value in quotes if it has ": " in it or starts with one of * & ! { [ % @`
	// maxNodes bounds the number of values in a file, after aliases are expanded.
	maxNodes = 20_000
)

func parseYAML(file, text string) (*yamlNode, error) {
	reader := nodeReader{file: file}
	for line := range strings.Lines(text) {
		reader.lines = append(reader.lines, []rune(line))
	}
	root := &yamlNode{}
	for documents := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, newSyntaxError(file, text, err)
		}
		source, err := reader.readNode(document.Content[0])
		switch {
		case err != nil:
			return nil, err
		case root.kind == nullNode:
			root = source
		case source.kind != nullNode:
			return nil, errorf(formatLocation(file, source.line),
				"a second YAML document starts here: remove the --- above it")
		}
	}
}

func newSyntaxError(file, text string, err error) error {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		syntax = &yaml.LoadError{Message: err.Error()}
	}
	// A quote or a bracket that is left open is only noticed further down.
	startHint := ""
	if start := syntax.ContextMark.Line; start > 0 && start < syntax.Mark.Line {
		startHint = fmt.Sprintf(", in what begins on line %d", start)
	}
	return errorf(formatLocation(file, max(syntax.Mark.Line, 1)), "not valid YAML (%.80s%s): %s", syntax.Message,
		startHint, getSyntaxHint(text))
}

// getSyntaxHint returns the most likely cause of a syntax error, such as artifacts of copying from a web page.
func getSyntaxHint(text string) string {
	text = "\n" + text
	switch {
	case strings.Contains(text, "\n```"):
		return "remove the ``` lines"
	case strings.Contains(text, "\u00a0"):
		return "replace the file's non-breaking spaces with plain ones"
	case strings.Contains(text, "\n\t"):
		return "indent with spaces, not tabs"
	}
	return "check the indentation, and " + quoteHint
}

type nodeReader struct {
	file      string
	lines     [][]rune
	nodeCount int
}

func (r *nodeReader) readNode(source *yaml.Node) (*yamlNode, error) {
	n := &yamlNode{line: source.Line}
	r.nodeCount++
	if r.nodeCount > maxNodes {
		return nil, errorf(r.file, "the file has more than %d values, or an alias that refers to itself: shorten it",
			maxNodes)
	}
	if r.isTagged(source) {
		return nil, errorf(formatLocation(r.file, n.line),
			"YAML reads a value that starts with ! as markup: put it in quotes")
	}
	switch {
	case source.Kind == yaml.AliasNode:
		return r.readNode(source.Alias)
	case source.Kind == yaml.ScalarNode && source.Tag != "!!null":
		n.kind, n.text, n.tag = scalarNode, source.Value, source.Tag
		n.isQuoted = source.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
		n.isFolded = source.Style == 0 && n.line <= len(r.lines) && !strings.Contains(string(r.lines[n.line-1]), n.text)
	case source.Kind == yaml.SequenceNode:
		n.kind = sequenceNode
	case source.Kind == yaml.MappingNode:
		n.kind = mappingNode
	}
	for _, child := range source.Content {
		item, err := r.readNode(child)
		if err != nil {
			return nil, err
		}
		n.items = append(n.items, item)
	}
	if n.kind == mappingNode {
		return n, r.buildEntries(n)
	}
	return n, nil
}

// isTagged also checks the source text, because the parser silently drops a lone "!", which would invert the check "!
// grep TODO".
func (r *nodeReader) isTagged(source *yaml.Node) bool {
	if source.Style&yaml.TaggedStyle != 0 {
		return true
	}
	if source.Kind != yaml.ScalarNode || source.Line > len(r.lines) {
		return false
	}
	line := r.lines[source.Line-1]
	return source.Column <= len(line) && line[source.Column-1] == '!'
}

// buildEntries turns a mapping's keys and values into its entries, then adds those merged in by << that it lacks.
func (r *nodeReader) buildEntries(source *yamlNode) error {
	var mergedEntries []mappingEntry
	seenKeys := map[string]bool{}
	for pair := range slices.Chunk(source.items, 2) {
		key, value := pair[0], pair[1]
		if seenKeys[key.text] {
			return errorf(formatLocation(r.file, key.line), "the key %.40q is given twice: keep one", key.text)
		}
		seenKeys[key.text] = true
		if key.text != "<<" {
			source.entries = append(source.entries, mappingEntry{key, value})
			continue
		}
		for _, source := range append(value.items, value) {
			mergedEntries = append(mergedEntries, source.entries...)
		}
	}
	for _, entry := range mergedEntries {
		if !seenKeys[entry.key.text] {
			seenKeys[entry.key.text] = true
			source.entries = append(source.entries, entry)
		}
	}
	source.items = nil
	return nil
}
