package config

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// noCommands, is the value for "no commands". An empty list means "unset".
const noCommands = "none"

// decoder sets the fields whose keys are in a file, and leaves the others unchanged.
type decoder struct {
	file     string
	rootType reflect.Type
	// env is nil for a repository's file, which must not read the operator's variables.
	env environment
	// baseDir is the base of relative paths.
	baseDir string
	// keyLines maps each dotted key to its line number, for errors that are found after decoding.
	keyLines map[string]int
}

func (d *decoder) decodeRoot(source *yamlNode, target any) error {
	v := reflect.ValueOf(target).Elem()
	d.rootType, d.keyLines = v.Type(), map[string]int{}
	return d.decodeValue(source, v, "", "")
}

func (d *decoder) newError(source *yamlNode, key string, problem any) error {
	if key == "" {
		return errorf(formatLocation(d.file, source.line), "%v", problem)
	}
	return errorf(formatLocation(d.file, source.line), "%s: %v", key, problem)
}

func (d *decoder) decodeValue(source *yamlNode, target reflect.Value, key, rule string) error {
	if source.kind == nullNode || (source.kind == scalarNode && source.text == "") {
		return nil
	}
	switch target.Kind() {
	case reflect.Pointer:
		if target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		return d.decodeValue(source, target.Elem(), key, rule)
	case reflect.Struct, reflect.Map:
		if source.kind != mappingNode {
			return d.newError(source, key, `expected "key: value" lines here, with a space after each colon`)
		}
		if object, ok := target.Addr().Interface().(*JSONObject); ok {
			return d.decodeExtraBody(source, object, key)
		}
		if target.Kind() == reflect.Map {
			return d.decodeMap(source, target, key, rule)
		}
		return d.decodeStruct(source, target, key)
	case reflect.Slice:
		return d.decodeList(source, target, key, rule)
	}
	if source.kind != scalarNode {
		return d.newError(source, key, "expected a single value: "+quoteHint)
	}
	text, err := d.env.expand(source.text, key)
	if err == nil {
		err = d.setScalar(target, text, rule)
	}
	if err != nil {
		return d.newError(source, key, err)
	}
	return nil
}

func joinKey(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func (d *decoder) decodeStruct(source *yamlNode, target reflect.Value, path string) error {
	fields := listFields(target)
	for _, entry := range source.entries {
		name := entry.key.text
		i := slices.IndexFunc(fields, func(field schemaField) bool { return field.key == name })
		if i < 0 {
			// What follows a colon without a space is a value, perhaps a secret.
			if keyName, _, ok := strings.Cut(name, ":"); ok {
				return d.newError(entry.key, path, fmt.Sprintf("put a space after the colon of %.40q", keyName))
			}
			return d.newError(entry.key, path,
				fmt.Sprintf("unknown key %.40q: %s", name, suggestKey(name, target.Type(), d.rootType)))
		}
		key := joinKey(path, name)
		if strings.HasSuffix(key, "vision.vision") {
			return d.newError(entry.key, key, "a vision model cannot have one of its own: remove it")
		}
		d.keyLines[key] = entry.key.line
		if err := d.decodeValue(entry.value, fields[i].value, key, fields[i].rule); err != nil {
			return err
		}
	}
	// A missing price would count as zero, and so bypass the spending limits.
	if target.Type() == reflect.TypeFor[Price]() && (!source.hasValue("input") || !source.hasValue("output")) {
		return d.newError(source, path, "give both input and output, in dollars for a million tokens")
	}
	if model, ok := target.Interface().(Model); ok {
		if err := checkHeaders(model.Headers); err != nil {
			return d.newError(source.getValue("headers"), joinKey(path, "headers"), err)
		}
	}
	return nil
}

// hasValue reports whether a mapping has a value for the key.
func (n *yamlNode) hasValue(key string) bool {
	for _, entry := range n.entries {
		if entry.key.text == key {
			return entry.value.kind != nullNode && strings.TrimSpace(entry.value.text) != ""
		}
	}
	return false
}

// decodeMap applies the rule to whichever of the keys and the values is text.
func (d *decoder) decodeMap(source *yamlNode, target reflect.Value, path, rule string) error {
	target.Set(reflect.MakeMap(target.Type()))
	for _, entry := range source.entries {
		key, value := reflect.New(target.Type().Key()).Elem(), reflect.New(target.Type().Elem()).Elem()
		if err := d.decodeValue(entry.key, key, path, rule); err != nil {
			return err
		}
		if key.Kind() == reflect.String {
			key.SetString(strings.ToLower(key.String()))
		}
		name := joinKey(path, fmt.Sprint(key))
		if key.IsZero() || target.MapIndex(key).IsValid() {
			return d.newError(entry.key, name, "this key is empty or given twice: keep one")
		}
		d.keyLines[name] = entry.key.line
		if err := d.decodeValue(entry.value, value, name, rule); err != nil {
			return err
		}
		target.SetMapIndex(key, value)
	}
	return nil
}

// decodeList accepts a single value as a list of one item.
func (d *decoder) decodeList(n *yamlNode, target reflect.Value, path, rule string) error {
	items := n.items
	if n.kind != sequenceNode {
		items = []*yamlNode{n}
	}
	if rule == "arguments" && strings.Contains(n.text, " ") {
		return d.newError(n, path, "no shell splits this: write [program, argument, …]")
	}
	if rule == "commands" && len(items) == 0 {
		return nil
	}
	list := reflect.MakeSlice(target.Type(), 0, len(items))
	if rule == "commands" && n.text == noCommands {
		items = nil
	}
	for _, source := range items {
		item, key := reflect.New(target.Type().Elem()).Elem(), path
		if backlog, ok := item.Addr().Interface().(*Backlog); ok {
			*backlog, key = newDefaultBacklog(""), fmt.Sprintf("%s[%d]", path, list.Len())
			d.keyLines[key] = source.line
		}
		// decode reports a variable that is not set.
		if text, err := d.env.expand(source.text, key); err == nil {
			if err := checkSingleItem(source, text, rule, n.kind == sequenceNode); err != nil {
				return d.newError(source, key, err)
			}
		}
		if err := d.decodeValue(source, item, key, rule); err != nil {
			return err
		}
		// Dropping it could leave the list empty, which often means "everything".
		if item.IsZero() {
			return d.newError(source, key, "an item is empty: fill it in or remove it")
		}
		list = reflect.Append(list, item)
	}
	target.Set(list)
	return nil
}

// setScalar parses text into target according to its type. Blank text leaves target unchanged.
func (d *decoder) setScalar(target reflect.Value, text, rule string) error {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil
	}
	if strings.IndexAny(text, "“”„‘’") == 0 {
		return errors.New(`the value starts with a typographic quote: use " or '`)
	}
	var err error
	switch pointer := target.Addr().Interface().(type) {
	case *string:
		*pointer, err = d.normalizeValue(text, rule)
		return err
	case *bool:
		*pointer, err = parseBool(text)
		return err
	case *time.Duration:
		if *pointer, err = parseDuration(text); err == nil && rule == "interval" && *pointer < minPollInterval {
			return fmt.Errorf("%s is too short: use at least %s", text, minPollInterval)
		}
	case *float64:
		if *pointer, err = strconv.ParseFloat(text, 64); err != nil || math.IsNaN(*pointer) || math.IsInf(*pointer, 0) {
			return fmt.Errorf("%.40q is not a number: write it like 2.5", text)
		}
	default:
		number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, target.Type().Bits())
		if err != nil {
			return fmt.Errorf("%.40q is not a whole number: write digits only", text)
		}
		target.SetInt(number)
	}
	switch isNegative := strings.HasPrefix(text, "-"); {
	case err != nil:
		return err
	case rule == "zero_ok" && isNegative:
		return fmt.Errorf("%s is negative: use zero or more", text)
	case rule != "zero_ok" && (isNegative || target.IsZero()):
		return fmt.Errorf("%s is too small: use more than zero, or remove the setting", text)
	}
	return nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false: write one of those", text)
}

// parseDuration reads Go's durations, and whole days.
func parseDuration(text string) (time.Duration, error) {
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseInt(number, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	}
	duration, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a duration: give a unit, as in 30s, 45m, 3h or 7d", text)
	}
	return duration, nil
}
