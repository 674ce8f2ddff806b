package text

import (
	"strings"
	"sync"
	"unicode"
)

// stopWords maps common words to their language, with "" for other languages. It omits words that English and Danish
// share (at, for, i, men). The other languages are mostly close relatives of Danish, which share most of its short
// words.
var stopWords = sync.OnceValue(func() map[string]string {
	languages := map[string]string{}
	for language, words := range map[string]string{
		"en": `the and is are was not with when this that it of to in on should does doesn't don't can can't cannot has
			be but from please add fix wrong instead after you we there what why how would an
			fails shows missing broken`,
		"da": `og er ikke det den der på til af med når som har kan skal jeg vi et en fra hvis eller efter bliver være
			ved hvad hvorfor hvordan også noget nogle mig meget nu kun op ud ind virker viser fejl fejler forkert
			forkerte mangler tilføj ret knappen siden burde bør stedet tak hej venligst`,
		"": `av etter blir hva noe noen meg mye nå opp ut inn feil feiler legg takk hei ikkje gjør å
			och är inte att jag när för ett till från fel
			und ist nicht das ich wenn mit ein eine wird auf bei zu von fehler beim
			het een niet wordt ik voor bij wanneer
			le la les est pas une des dans que ne je avec sur pour quand
			el los las una por con cuando del se es al não um uma il che non di è nie się jest`,
	} {
		for word := range strings.FieldsSeq(words) {
			languages[word] = language
		}
	}
	return languages
})

// languageSampleBytes is the length of the prefix that DetectLanguage reads.
const languageSampleBytes = 16 << 10

// DetectLanguage returns "en" or "da" for Markdown in English or Danish, and "" for another language. It ignores code
// and quotes. ASCII text without a stop word counts as English.
func DetectLanguage(input string) string {
	words := strings.FieldsFunc(strings.ToLower(ExtractProse(input[:min(len(input), languageSampleBytes)])),
		func(r rune) bool {
			return unicode.IsSpace(r) || strings.ContainsRune(`,;:!?()"`, r)
		})
	votes := map[string]int{}
	for _, word := range words {
		word = strings.TrimRight(word, ".")
		language, isStopWord := stopWords()[word]
		switch {
		case isStopWord && language == "":
			votes[""] += 6
		case isStopWord:
			votes[language] += 2
		case strings.ContainsFunc(word, isForeignLetter):
			votes[""] += getForeignWeight(word)
		case strings.ContainsAny(word, "æøå"):
			votes["da"]++
		}
	}
	switch {
	case votes[""] > max(votes["en"], votes["da"]):
		return ""
	case votes["da"] > votes["en"]:
		return "da"
	}
	return "en"
}

func isForeignLetter(r rune) bool {
	return r > unicode.MaxASCII && unicode.IsLetter(r) && !strings.ContainsRune("æøåé", r)
}

// getForeignWeight compensates for scripts that have no spaces between words.
func getForeignWeight(word string) int { return 1 + len(word)/12 }
