// Package publish renders Samovar's results and writes each to the forge exactly once. No other package writes to the
// forge.
package publish

import (
	"cmp"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"go.yaml.in/yaml/v4"

	"samovar/internal/evidence"
	"samovar/internal/session"
	"samovar/internal/text"
)

const (
	// maxTextBytes bounds one piece of a model's text in a comment.
	maxTextBytes = 30_000
	// maxListedNames bounds a list of names in a comment.
	maxListedNames = 50
)

//go:embed texts
var texts embed.FS

// messageCatalog holds the messages of one language, by ID.
type messageCatalog struct {
	Proposal map[string]string `yaml:"proposal"`
	Other    map[string]string `yaml:"other"`
}

var loadCatalogs = sync.OnceValue(func() map[string]messageCatalog {
	catalogs := map[string]messageCatalog{}
	for _, language := range []string{"en", "da"} {
		var catalog messageCatalog
		source, err := texts.ReadFile("texts/" + language + ".yaml")
		if err := cmp.Or(err, yaml.Unmarshal(source, &catalog)); err != nil {
			panic(err)
		}
		catalogs[language] = catalog
	}
	return catalogs
})

var templates = text.NewTemplates(texts, "texts/*.tmpl", Renderer{}.buildFuncs())

// NormalizeLanguage returns the code of a language that has built-in texts, however it is spelled, or "".
func NormalizeLanguage(language string) string {
	code, _, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(language)), "_", "-"), "-")
	switch code {
	case "en", "english":
		return "en"
	case "da", "danish", "dansk":
		return "da"
	}
	return ""
}

// ListProposalPhrases returns the English messages of a proposal, for a model to translate.
func ListProposalPhrases() map[string]string { return loadCatalogs()["en"].Proposal }

// Renderer turns results into Markdown for one thread.
type Renderer struct {
	Language string
	// Translated is a model's version of [ListProposalPhrases], for a language that is not built in.
	Translated map[string]string
	// MayNotify lists the thread's participants. A model's mention of any other user is disabled.
	MayNotify []string
}

func (r Renderer) render(name string, data any) string {
	return strings.TrimSpace(templates.WithFuncs(r.buildFuncs()).Render(name, data))
}

func (r Renderer) buildFuncs() template.FuncMap {
	return template.FuncMap{
		"message":      r.formatMessage,
		"isEnglish":    func() bool { return NormalizeLanguage(r.Language) == "en" },
		"sanitize":     r.Sanitize,
		"sanitizeLine": r.sanitizeLine,
		"code":         formatCode,
		"codeCell":     func(s string) string { return strings.ReplaceAll(formatCode(s), "|", `\|`) },
		"codeBlock": func(s string) string {
			return text.FormatCodeBlock(text.TruncateMiddle(s, maxTextBytes/4))
		},
		"codeList":         func(names []string) string { return r.formatCodeList(names, ", ") },
		"codeAlternatives": func(names []string) string { return r.formatCodeList(names, r.getOrSeparator()) },
		"cost":             FormatCost,
		"passedCount": func(t *evidence.TestCounts) string {
			if t == nil {
				return r.formatMessage("unmeasured")
			}
			return fmt.Sprint(t.Passed)
		},
	}
}

// Sanitize truncates a model's Markdown and disables its active content. See [text.SanitizeMarkdown].
func (r Renderer) Sanitize(markdown string) string {
	return text.SanitizeMarkdown(text.TruncateMiddle(markdown, maxTextBytes), r.MayNotify)
}

func (r Renderer) sanitizeLine(s string) string {
	return collapseWhitespace(r.Sanitize(collapseWhitespace(s)))
}

func collapseWhitespace(s string) string { return strings.Join(strings.Fields(s), " ") }

func formatCode(s string) string {
	return text.FormatCodeSpan(collapseWhitespace(text.TruncateMiddle(s, 300)))
}

func (r Renderer) getOrSeparator() string {
	if NormalizeLanguage(r.Language) == "" && len(r.Translated) > 0 {
		return " / "
	}
	return " " + r.formatMessage("or") + " "
}

func (r Renderer) formatCodeList(names []string, separator string) string {
	var items []string
	for _, name := range names[:min(len(names), maxListedNames)] {
		items = append(items, formatCode(name))
	}
	if len(names) > maxListedNames {
		items = append(items, r.formatMessage("more", "count", len(names)-maxListedNames))
	}
	return strings.Join(items, separator)
}

// FormatCost formats the cost of priced usage, and marks an estimate.
func FormatCost(usage session.Usage) string {
	if usage.Estimated {
		return FormatDollars(usage.USD) + " (estimate)"
	}
	return FormatDollars(usage.USD)
}

// FormatDollars formats a cost so that a small one does not look like none.
func FormatDollars(usd float64) string {
	if usd > 0 && usd < 0.01 {
		return "under $0.01"
	}
	return fmt.Sprintf("$%.2f", usd)
}

var placeholderPattern = regexp.MustCompile(`\{\w+\}`)

// formatMessage returns the message with id. pairs alternates the names of its placeholders and their values.
func (r Renderer) formatMessage(id string, pairs ...any) string {
	catalog := loadCatalogs()[cmp.Or(NormalizeLanguage(r.Language), "en")]
	message := cmp.Or(catalog.Proposal[id], catalog.Other[id])
	translatedText := r.Translated[id]
	if NormalizeLanguage(r.Language) == "" && catalog.Proposal[id] != "" &&
		isValidTranslation(translatedText, message) {
		message = r.sanitizeLine(translatedText)
	}
	var values []string
	for pair := range slices.Chunk(pairs, 2) {
		values = append(values, fmt.Sprint("{", pair[0], "}"), fmt.Sprint(pair[1]))
	}
	return strings.NewReplacer(values...).Replace(message)
}

// isValidTranslation reports whether translated has a plausible length and the same placeholders as original.
func isValidTranslation(translatedText, originalText string) bool {
	listPlaceholders := func(s string) []string {
		return slices.Sorted(slices.Values(placeholderPattern.FindAllString(s, -1)))
	}
	return strings.TrimSpace(translatedText) != "" && len(translatedText) < 6*len(originalText)+100 &&
		slices.Equal(listPlaceholders(translatedText), listPlaceholders(originalText))
}
