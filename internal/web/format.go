package web

import (
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"sync"
	"time"

	"samovar/internal/publish"
	"samovar/internal/session"
	"samovar/internal/store"
	"samovar/internal/text"
)

func buildTemplateFuncs() template.FuncMap {
	return template.FuncMap{
		"getAssetURL":    getAssetURL,
		"renderMarkdown": renderMarkdown,
		"stripControls":  text.StripControls,
		"renderReason":   renderReason,
		"formatLabel":    formatLabel,
		"formatDollars":  publish.FormatDollars,
		"formatCost":     formatCost,
		"formatDayCost":  formatDayCost,
		"formatCount":    formatCount,
		"pluralize":      pluralize,
		"formatAge":      formatAge,
		"formatDuration": formatDuration,
		"formatElapsed":  formatElapsed,
	}
}

// formatCost formats the cost of usage. An unknown cost is never shown as zero.
func formatCost(usage session.Usage) string {
	switch {
	case usage.Priced:
		return publish.FormatCost(usage)
	case usage == session.Usage{}:
		return "–"
	case usage.USD >= 0.01:
		return "over " + publish.FormatDollars(usage.USD)
	}
	return "unknown"
}

func formatDayCost(day store.DaySpend) string {
	return formatCost(session.Usage{
		Turns: day.Unpriced, USD: day.USD, Priced: day.Unpriced == 0, Estimated: day.Estimated,
	})
}

// formatCount formats n with three significant digits and a k, M or B suffix.
func formatCount(n int64) string {
	value, unit := float64(n), ""
	for _, nextUnit := range []string{"k", "M", "B"} {
		if value >= 999.5 {
			value, unit = value/1000, nextUnit
		}
	}
	return fmt.Sprintf("%.3g%s", value, unit)
}

func pluralize(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func formatAge(t time.Time) string {
	switch d := time.Since(t); {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h ago", d/time.Hour)
	case d < 30*24*time.Hour:
		return fmt.Sprintf("%d days ago", d/(24*time.Hour))
	}
	return t.Format("2 Jan 2006")
}

func formatDuration(d time.Duration) string {
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", max(d, 0).Seconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	}
	return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
}

func formatElapsed(startedAt, endedAt time.Time) string {
	if endedAt.IsZero() {
		return "–"
	}
	return formatDuration(endedAt.Sub(startedAt))
}

// formatLabel converts a stored name such as gate_failed to a display label.
func formatLabel(name any) string {
	label := fmt.Sprint(name)
	switch label {
	case "":
		return ""
	case "pr_ready":
		return "PR ready"
	}
	return strings.ToUpper(label[:1]) + strings.ReplaceAll(label[1:], "_", " ")
}

var commandPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^| )(/(?:approve|retry|review|cancel)\b)|(the label )(\S+)$`)
})

// renderReason escapes sentence and wraps slash commands and label names in <code>.
func renderReason(sentence string) template.HTML {
	return template.HTML(commandPattern().ReplaceAllString(template.HTMLEscapeString(text.StripControls(sentence)),
		"$1$3<code>$2$4</code>"))
}
