package app

import (
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/lmittmann/tint"
	"golang.org/x/term"

	"samovar/internal/text"
)

func newLogger(environ []string, redactor *text.Redactor) *slog.Logger {
	return newLoggerForWriter(os.Stderr, environ, redactor)
}

// newLoggerForWriter returns a logger that writes JSON under systemd's journal, and plain text otherwise.
func newLoggerForWriter(out *os.File, environ []string, redactor *text.Redactor) *slog.Logger {
	isSet := func(name string) bool {
		return slices.ContainsFunc(environ, func(v string) bool {
			return strings.HasPrefix(v, name+"=") && v != name+"="
		})
	}
	level := slog.LevelInfo
	if isSet("SAMOVAR_DEBUG") {
		level = slog.LevelDebug
	}
	terminal := term.IsTerminal(int(out.Fd()))
	// A desktop's terminals inherit the variable too.
	if isSet("JOURNAL_STREAM") && !terminal {
		return slog.New(slog.NewJSONHandler(redactingWriter{out, redactor}, &slog.HandlerOptions{Level: level}))
	}
	options := &tint.Options{
		Level: level, TimeFormat: time.DateTime, NoColor: !terminal || isSet("NO_COLOR"), ReplaceAttr: quoteIfUnsafe,
	}
	if terminal {
		options.TimeFormat = time.TimeOnly
	}
	return slog.New(tint.NewTextHandler(redactingWriter{out, redactor}, options))
}

// quoteIfUnsafe quotes a value that could forge a log line or contains terminal escape sequences.
func quoteIfUnsafe(_ []string, a slog.Attr) slog.Attr {
	value := a.Value.String()
	if strings.ContainsFunc(value, func(r rune) bool {
		return unicode.IsControl(r) && (r == '\x1b' || a.Key == slog.MessageKey)
	}) {
		quotedValue := strconv.Quote(value)
		a.Value = slog.StringValue(quotedValue[1 : len(quotedValue)-1])
	}
	return a
}

// redactingWriter is a writer that removes secrets from each log line.
type redactingWriter struct {
	out      *os.File
	redactor *text.Redactor
}

func (r redactingWriter) Write(line []byte) (int, error) {
	_, err := r.out.WriteString(r.redactor.Redact(string(line)))
	return len(line), err
}
