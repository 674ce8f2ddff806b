package config

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// hiddenSecret replaces a secret that is not the value of any variable.
const hiddenSecret = "[hidden]"

//go:embed template.yaml
var configTemplate []byte

// WriteTemplate writes a commented configuration that only its owner can read. It never replaces a file.
func WriteTemplate(path string) error { return writeNewFile(path, configTemplate) }

func newFileExistsError(path string) error {
	return errorf(path, "the file exists already: edit it, or name another with --config")
}

func writeNewFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return newFileExistsError(path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// ListSecrets lists every token, key and password that the configuration knows, used or not.
func (c *Config) ListSecrets() []string {
	secrets := collectSecrets(reflect.ValueOf(c), "")
	for _, name := range secretVariables {
		secrets = append(secrets, c.env.getTrimmed(name))
	}
	// A password that is the user's name, as in postgres:postgres, is an ordinary word in code and logs.
	secrets = append(secrets, slices.DeleteFunc(listDatabasePasswords(c.DatabaseURL), func(password string) bool {
		return strings.Contains(c.DatabaseURL, "://"+password+":")
	})...)
	slices.Sort(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), func(s string) bool { return s == "" })
}

func collectSecrets(value reflect.Value, rule string) []string {
	var foundSecrets []string
	value = reflect.Indirect(value)
	switch value.Kind() {
	case reflect.Struct:
		for _, field := range listFields(value) {
			foundSecrets = append(foundSecrets, collectSecrets(field.value, field.rule)...)
		}
	case reflect.Slice, reflect.Map:
		for _, item := range value.Seq2() {
			foundSecrets = append(foundSecrets, collectSecrets(item, rule)...)
		}
	case reflect.String:
		if rule == "secret" {
			foundSecrets = append(foundSecrets, value.String(), authSchemePattern.ReplaceAllString(value.String(), ""))
		}
	}
	return foundSecrets
}

func listDatabasePasswords(address string) []string {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	password, _ := u.User.Password()
	_, escapedPassword, _ := strings.Cut(u.User.String(), ":")
	return []string{password, escapedPassword, u.Query().Get("password"), u.Query().Get("sslpassword")}
}

// RenderYAML returns the settings in effect as a file that Load reads back. A secret
// appears as its file, as the variable that holds it, or else as "[hiddenSecret]".
func (c *Config) RenderYAML() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(printer{c.env, c.ListSecrets()}.printValue(reflect.ValueOf(c), "")),
		encoder.Close())
	return out.Bytes(), err
}

type printer struct {
	env     environment
	secrets []string
}

func newPlainScalar(value any) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}
}

// printValue returns the YAML node for a value, or nil if it is unset.
func (p printer) printValue(setting reflect.Value, rule string) *yaml.Node {
	setting = reflect.Indirect(setting)
	switch setting.Kind() {
	case reflect.Invalid:
		return nil
	case reflect.Struct:
		return p.printStruct(setting)
	case reflect.Map:
		if object, ok := setting.Interface().(JSONObject); ok && len(object) > 0 {
			return p.printJSON(object)
		}
		return p.printMap(setting, rule)
	case reflect.Slice:
		return p.printList(setting, rule)
	case reflect.Bool:
		return newPlainScalar(setting)
	}
	if setting.IsZero() && rule != "zero_ok" {
		return nil
	}
	switch value := setting.Interface().(type) {
	case time.Duration:
		return newPlainScalar(regexp.MustCompile(`(h)0m0s$|(m)0s$`).ReplaceAllString(value.String(), "$1$2"))
	case float64:
		return newPlainScalar(strconv.FormatFloat(value, 'f', -1, 64))
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: p.printString(value, rule)}
	default:
		return newPlainScalar(value)
	}
}

func newMapping(content []*yaml.Node) *yaml.Node {
	if len(content) == 0 {
		return nil
	}
	return &yaml.Node{Kind: yaml.MappingNode, Content: content}
}

func (p printer) printStruct(section reflect.Value) *yaml.Node {
	var content []*yaml.Node
	tokenHasFile := false
	if target := section.FieldByName("Credential"); target.IsValid() {
		credential := target.Interface().(Credential)
		tokenHasFile = credential.TokenFile != "" || credential.TeaConfig != ""
	}
	for _, field := range listFields(section) {
		if value := p.printValue(field.value, field.rule); value != nil && (field.key != "token" || !tokenHasFile) {
			content = append(content, newPlainScalar(field.key), value)
		}
	}
	return newMapping(content)
}

func (p printer) printMap(entries reflect.Value, rule string) *yaml.Node {
	keys := entries.MapKeys()
	slices.SortFunc(keys, func(target, b reflect.Value) int {
		return strings.Compare(fmt.Sprint(target), fmt.Sprint(b))
	})
	var content []*yaml.Node
	for _, key := range keys {
		content = append(content, newPlainScalar(key),
			cmp.Or(p.printValue(entries.MapIndex(key), rule), newPlainScalar("")))
	}
	return newMapping(content)
}

func (p printer) printList(items reflect.Value, rule string) *yaml.Node {
	if items.IsNil() {
		return nil
	}
	if items.Len() == 0 && rule == "commands" {
		return newPlainScalar(noCommands)
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items.Seq2() {
		printedNode := cmp.Or(p.printValue(item, rule), newPlainScalar(""))
		if checkSingleItem(&yamlNode{}, printedNode.Value, rule, true) != nil {
			printedNode.Style = yaml.DoubleQuotedStyle // so that it loads back as one item
		}
		list.Content = append(list.Content, printedNode)
	}
	return list
}

func (p printer) printString(text, rule string) string {
	switch {
	case rule == "secret":
		return p.getPlaceholder(text)
	case rule == "database" && strings.Join(listDatabasePasswords(text), "") != "":
		if variable := p.getPlaceholder(text); variable != hiddenSecret {
			return variable
		}
		u, _ := url.Parse(text)
		u.RawQuery = regexp.MustCompile(`(password=)[^&]*`).ReplaceAllString(u.RawQuery, "${1}xxxxx")
		return u.Redacted()
	}
	text = variableReferencePattern().ReplaceAllString(text, "$$$0")
	for _, secret := range p.secrets {
		if len(secret) >= minSecretLength {
			text = strings.ReplaceAll(text, secret, p.getPlaceholder(secret))
		}
	}
	return text
}

func (p printer) getPlaceholder(secret string) string {
	for _, name := range slices.Sorted(maps.Keys(p.env)) {
		if p.env.getTrimmed(name) == secret {
			return "${" + name + "}"
		}
	}
	return hiddenSecret
}
