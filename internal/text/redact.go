package text

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

const (
	redactedPlaceholder = "[redacted]"

	// minSecretBytes is the length below which a value is a placeholder, such as the "ollama" or "none" that local
	// servers accept as a key. Redacting it would corrupt ordinary words.
	minSecretBytes = 8
)

// A Redactor hides known secrets in text. The nil Redactor hides nothing.
type Redactor struct {
	forms []string
}

// NewRedactor returns a Redactor for the secrets as they are, and as they look
// in a URL, in a JSON string and anywhere inside base64 data.
func NewRedactor(secrets []string) *Redactor {
	var secretEncodings []string
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if len(secret) >= minSecretBytes {
			secretEncodings = append(secretEncodings, listEncodings(secret)...)
		}
	}
	slices.Sort(secretEncodings)
	return &Redactor{forms: slices.Compact(secretEncodings)}
}

func listEncodings(secret string) []string {
	quotedSecret, _ := json.Marshal(secret) // A string always marshals.
	secretEncodings := []string{
		secret,
		url.QueryEscape(secret),
		url.PathEscape(secret),
		url.User(secret).String(),
		string(quotedSecret[1 : len(quotedSecret)-1]),
	}
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		// Base64 depends on the offset modulo three, and the characters at
		// both ends also on the neighbouring bytes, as in "user:secret".
		for offset := range 3 {
			encodedSecret := enc.EncodeToString(append(make([]byte, offset), secret...))
			startIndex := (offset*8 + 5) / 6
			secretEncodings = append(secretEncodings, encodedSecret[startIndex:],
				encodedSecret[startIndex:(offset+len(secret))*8/6])
		}
	}
	return secretEncodings
}

// Redact returns input with every secret replaced by "[redacted]". If invisible characters split a secret, the result
// is also passed through [StripControls], because a later sanitizer would otherwise rejoin that secret.
func (r *Redactor) Redact(input string) string {
	if r == nil {
		return input
	}
	output := r.replaceSecrets(input)
	if strings.ContainsFunc(output, isInvisible) {
		strippedOutput := StripControls(output)
		if redactedOutput := r.replaceSecrets(strippedOutput); redactedOutput != strippedOutput {
			return redactedOutput
		}
	}
	return output
}

func (r *Redactor) replaceSecrets(input string) string {
	// All matches are collected first: replacing one secret must not leave
	// the rest of another that overlaps it.
	var matches []byteRange
	for _, form := range r.forms {
		for offset := 0; ; {
			i := strings.Index(input[offset:], form)
			if i < 0 {
				break
			}
			offset += i + len(form)
			matches = append(matches, byteRange{offset - len(form), offset})
		}
	}
	if matches == nil {
		return input
	}
	slices.SortFunc(matches, func(a, b byteRange) int { return cmp.Compare(a.start, b.start) })
	var output strings.Builder
	writtenBytes := 0
	for _, match := range matches {
		if match.start >= writtenBytes {
			output.WriteString(input[writtenBytes:match.start])
			output.WriteString(redactedPlaceholder)
		}
		writtenBytes = max(writtenBytes, match.end)
	}
	return output.String() + input[writtenBytes:]
}

// A byteRange is a range of bytes.
type byteRange struct{ start, end int }
