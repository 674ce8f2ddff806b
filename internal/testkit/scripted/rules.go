package scripted

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const maxCacheBreakpoints = 4

// The models whose names bring rules of their own.
var (
	adaptiveOnlyClaude = regexp.MustCompile(`claude-[a-z]+-(4[.-][78]|[5-9])`)
	budgetOnlyClaude   = regexp.MustCompile(`claude-[a-z]+-4[.-]5`)
	reasoningGPT       = regexp.MustCompile(`^gpt-[5-9]`)
	responsesOnlyGPT   = regexp.MustCompile(`^gpt-(5\.[6-9]|[6-9])`)
)

// checkFields requires the fields in required, and rejects any that is in neither list.
func checkFields(body gjson.Result, requiredFields, optionalFields string) error {
	for name := range strings.FieldsSeq(requiredFields) {
		if body.Get(name).String() == "" {
			return fmt.Errorf("%s: Field required", name)
		}
	}
	for name := range body.Map() {
		if !slices.Contains(strings.Fields(requiredFields+" "+optionalFields), name) {
			return fmt.Errorf("%s: Extra inputs are not permitted", name)
		}
	}
	return nil
}

// checkSampling rejects the sampling parameters of a model that reasons.
func checkSampling(body gjson.Result) error {
	for _, name := range []string{"temperature", "top_p", "top_k"} {
		if body.Get(name).Exists() {
			return fmt.Errorf("unsupported parameter: '%s' is not supported with this model", name)
		}
	}
	return nil
}

func (r *Request) checkCommonRules() error {
	breakpointCount := 0
	for _, block := range r.prefix {
		if block.cacheTTL > 0 {
			breakpointCount++
		}
	}
	if breakpointCount > maxCacheBreakpoints {
		return fmt.Errorf("a maximum of %d blocks with cache_control may be provided", maxCacheBreakpoints)
	}
	return r.checkCallsAnswered()
}

// checkCallsAnswered requires a result for every call before any other content.
func (r *Request) checkCallsAnswered() error {
	if len(r.pendingCalls) > 0 {
		return fmt.Errorf("the tool call %s is not followed by its result", r.pendingCalls[0])
	}
	return nil
}

func (r *Request) addTool(name string, definition ...string) error {
	if name == "" || slices.Contains(r.Tools, name) {
		return fmt.Errorf("the tool name %q is missing or repeated", name)
	}
	r.Tools = append(r.Tools, name)
	r.prefix.add(append([]string{"tool", name}, definition...)...)
	return nil
}

func (r *Request) addCall(id, name, arguments string) error {
	if id == "" || slices.Contains(r.callIDs, id) {
		return fmt.Errorf("the tool call ID %q is missing or repeated", id)
	}
	if !gjson.Valid(arguments) || !gjson.Parse(arguments).IsObject() {
		return fmt.Errorf("the arguments of %s are not a JSON object", id)
	}
	r.callIDs, r.pendingCalls = append(r.callIDs, id), append(r.pendingCalls, id)
	r.prefix.addCall(name, arguments)
	return nil
}

// addCall leaves the ID out, which a client has to replace if a script omits or repeats it.
func (p *prefix) addCall(name, arguments string) { p.add("call", name, canonicalize(arguments)) }

func (r *Request) addResult(id string, content gjson.Result) error {
	index := slices.Index(r.pendingCalls, id)
	if index < 0 {
		return fmt.Errorf("the tool result %q follows no such call", id)
	}
	r.pendingCalls = slices.Delete(r.pendingCalls, index, index+1)
	text, err := r.addContent("tool", content)
	r.Results = append(r.Results, Result{id, text})
	return err
}

// addMessage takes in the text and images of a message.
func (r *Request) addMessage(role string, content gjson.Result) error {
	if err := r.checkCallsAnswered(); err != nil {
		return err
	}
	text, err := r.addContent(role, content)
	switch {
	case text == "":
	case role == "system" || role == "developer":
		r.System = strings.TrimPrefix(r.System+"\n"+text, "\n")
	case role == "user":
		r.Prompt = strings.TrimPrefix(r.Prompt+"\n"+text, "\n")
	}
	return err
}

// partTypes lists the types of content part that each API accepts.
var partTypes = map[string][]string{
	"messages":  {"text", "image"},
	"responses": {"input_text", "output_text", "input_image"},
	"chat":      {"text", "image_url"},
}

// addContent returns the text of a string, a part or a list of parts.
func (r *Request) addContent(role string, content gjson.Result) (string, error) {
	var texts []string
	for _, contentPart := range content.Array() {
		partType := contentPart.Get("type").Str
		if contentPart.IsObject() && !slices.Contains(partTypes[r.API], partType) {
			return "", fmt.Errorf("invalid type of content: %q", partType)
		}
		switch text := contentPart.Str + contentPart.Get("text").Str; {
		case partType == "image":
			r.addImage(contentPart.Get("source.media_type").Str, contentPart.Get("source.data").Str)
		case strings.Contains(partType, "image"):
			address := contentPart.Get("image_url").Str + contentPart.Get("image_url.url").Str
			mime, data, _ := strings.Cut(strings.TrimPrefix(address, "data:"), ";base64,")
			r.addImage(mime, data)
		case r.API == "messages" && contentPart.IsObject() && strings.TrimSpace(text) == "":
			return "", errors.New("text content blocks must contain non-whitespace text")
		case text != "":
			texts = append(texts, text)
			r.prefix.add(role, text)
		}
		r.prefix.markCache(contentPart.Get("cache_control"))
	}
	return strings.Join(texts, "\n"), nil
}

func (r *Request) addImage(mime, encodedImage string) {
	data, _ := base64.StdEncoding.DecodeString(encodedImage)
	if mime == "" {
		mime = http.DetectContentType(data)
	}
	r.Images = append(r.Images, Image{mime, data})
	r.prefix.addImage(encodedImage)
}
