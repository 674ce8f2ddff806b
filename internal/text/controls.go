package text

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	zeroWidthNonJoiner     = '\u200c'
	zeroWidthJoiner        = '\u200d'
	textVariationSelector  = '\ufe0e'
	emojiVariationSelector = '\ufe0f'
	combiningKeycap        = '\u20e3'
)

var ansiColorPattern = compileLazily(`\x1b\[[0-9;]*[mK]`)

// StripControls returns input as valid UTF-8 with "\n" line endings and without invisible characters. A single joiner
// or variation selector stays where it affects rendering, as in Persian, Hindi and emoji.
func StripControls(input string) string {
	if strings.Contains(input, "\x1b") {
		input = ansiColorPattern().ReplaceAllString(input, "")
	}
	var output strings.Builder
	output.Grow(len(input))
	var previousRune rune
	for i, r := range input {
		switch {
		case r == '\r' && strings.HasPrefix(input[i+1:], "\n"):
			continue
		case r == '\r':
			r = '\n'
		case isInvisible(r) && !affectsRendering(previousRune, r, input[i+utf8.RuneLen(r):]):
			continue
		}
		output.WriteRune(r)
		previousRune = r
	}
	return output.String()
}

func isInvisible(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector,
		unicode.Other_Default_Ignorable_Code_Point) &&
		!unicode.Is(unicode.Prepended_Concatenation_Mark, r)
}

// affectsRendering reports whether the invisible rune r changes the rendering of the text around it.
func affectsRendering(previousRune, r rune, remainingText string) bool {
	switch {
	case r == zeroWidthJoiner && previousRune == emojiVariationSelector:
		return true
	case r == emojiVariationSelector && strings.ContainsRune("0123456789#*", previousRune):
		return strings.HasPrefix(remainingText, string(combiningKeycap))
	case previousRune < utf8.RuneSelf || isInvisible(previousRune) ||
		unicode.In(previousRune, unicode.Latin, unicode.Cyrillic, unicode.Greek, unicode.Z):
		return false
	case unicode.Is(unicode.Han, previousRune):
		return r >= 0xe0100 && r <= 0xe011f // The glyph variants in use for names.
	case unicode.Is(unicode.Mongolian, previousRune):
		return unicode.Is(unicode.Mongolian, r) || r == '\u180e'
	}
	return r == zeroWidthJoiner || r == zeroWidthNonJoiner || r == textVariationSelector || r == emojiVariationSelector
}
