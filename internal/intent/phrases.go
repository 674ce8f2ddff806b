package intent

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// phraseRole is the function of a word or phrase in an approval.
type phraseRole int

const (
	roleOther           phraseRole = iota
	roleBotName                    // names the bot
	roleApproval                   // one of the words that approve
	rolePoliteness                 // may accompany an approval
	roleAgreement                  // a courtesy that may be meant as an approval
	roleInvalidApproval            // may be meant as an approval, and makes one invalid
	roleFiller                     // function words, as in "it is approved"
	roleQuestion
	roleCondition
	roleNegation
)

const maxPhraseWords = 4

var getPhraseRoles = sync.OnceValue(func() map[string]phraseRole {
	roles := map[string]phraseRole{}
	for role, phrases := range map[phraseRole]string{
		roleBotName:  `samovar, hermes, agent, bot, @samovar, @hermes, @agent, @bot`,
		roleApproval: `approve, approved, ok, go, go ahead, go-ahead, lgtm, godkend, godkender, godkendt`,
		rolePoliteness: `please, pls, thanks, thank you, thx, ty, many thanks, thanks a lot, thanks so much,
			thanks in advance,
			thank you very much, thank you so much, cheers, hi, hello, hey, dear, kindly, and, good morning,
			great, nice, perfect, good job, good work, nice work, great work, well done,
			tak, mange tak, tusind tak, på forhånd tak, tak skal du have, tak for det, tak for hjælpen,
			hej, hejsa, kære, godmorgen, venligst, gerne, og, mvh, super, fint, perfekt, godt arbejde,
			🙏, 🙂, 😊, 😀, 😄, 🎉, ❤, ✨, :), :-), :pray:, :tada:, :heart:, :smile:, :slightly_smiling_face:`,
		roleAgreement: `yes, ja, 👍, 👌, ✅, ✔, 🚀, +1, :+1:, :thumbsup:, :ok_hand:, :rocket:, :white_check_mark:`,
		roleInvalidApproval: `okay, okey, k, yep, yeah, yup, sure, proceed, accept, accepted, agreed,
			approval, approves, approving,
			do it, ship it, go for it, go on, good to go, looks good, looks good to me, looks fine, sounds good, sgtm,
			godkendes, godkendelse, accepteret, kør, kør på, bare kør, sæt i gang, ser godt ud, ser fint ud, i orden`,
		roleFiller: `i, it, it's, is, this, that, the, plan, proposal, now, jeg, det, den, er, planen, forslaget, ` +
			`hermed, nu`,
		roleCondition: `but, if, unless, except, only, after, once, when, until, provided, providing,
			assuming, as long as,
			though, although, however, without, men, hvis, når, medmindre, bortset, undtagen, kun, efter, forudsat,
			så længe, dog, uden`,
		roleNegation: `not, no, never, don't, dont, can't, cannot, won't, isn't, ikke, nej, aldrig, ellers tak`,
	} {
		for phrase := range strings.SplitSeq(phrases, ",") {
			roles[strings.TrimSpace(phrase)] = role
		}
	}
	return roles
})

// getTokenPattern matches a smiley, a word or any other single character but space and
// the punctuation that changes no meaning.
var getTokenPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		`:-?\)|:[\w+]+:|\+1|[@/\\]?[\pL\pN](?:[\pL\pM\pN._'/-]*[\pL\pM\pN])?|[^\s.,:;!–—\pM\x{1F3FB}-\x{1F3FF}-]`)
})

// A phrase is a word, or a few that belong together.
type phrase struct {
	text string
	role phraseRole
}

// phraseList is the prose of a comment, split into phrases.
type phraseList []phrase

func splitPhrases(prose string, botLogins []string) (phrases phraseList) {
	words := getTokenPattern().FindAllString(strings.ReplaceAll(strings.ToLower(norm.NFC.String(prose)), "’", "'"), -1)
	for len(words) > 0 {
		n := min(maxPhraseWords, len(words))
		for n > 1 && getPhraseRoles()[strings.Join(words[:n], " ")] == roleOther {
			n--
		}
		text := strings.Join(words[:n], " ")
		phrases, words = append(phrases, phrase{text, classifyPhrase(text, botLogins)}), words[n:]
	}
	return phrases
}

func classifyPhrase(text string, botLogins []string) phraseRole {
	name := strings.TrimPrefix(text, "@")
	withoutSlash := strings.TrimLeft(text, `/\`)
	switch knownRole := getPhraseRoles()[text]; {
	case slices.ContainsFunc(botLogins, func(login string) bool { return strings.EqualFold(login, name) }):
		return roleBotName
	case knownRole != roleOther:
		return knownRole
	case strings.ContainsFunc(text, isQuestionMark):
		return roleQuestion
	case withoutSlash == "":
		return roleFiller // The slash of "/ approve".
	case getPhraseRoles()[withoutSlash] == roleApproval || getPhraseRoles()[withoutSlash] == roleInvalidApproval ||
		isMisspelledApproval(withoutSlash):
		return roleInvalidApproval
	}
	return roleOther
}

func isQuestionMark(r rune) bool { return strings.ContainsRune("?¿？؟❓❔‽", r) }

// isMisspelledApproval reports whether word is one edit or transposition away from an approval word.
func isMisspelledApproval(word string) bool {
	return !strings.ContainsFunc(word, unicode.IsDigit) &&
		slices.ContainsFunc([]string{"approve", "approved", "godkend", "godkendt", "godkender", "lgtm"},
			func(correctSpelling string) bool {
				a, b := word, correctSpelling
				for a != "" && b != "" && a[0] == b[0] {
					a, b = a[1:], b[1:]
				}
				for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
					a, b = a[:len(a)-1], b[:len(b)-1]
				}
				return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
			})
}

func (u phraseList) hasRole(roles ...phraseRole) bool {
	return slices.ContainsFunc(u, func(p phrase) bool { return slices.Contains(roles, p.role) })
}

// takeLeading returns the phrases at the start that have one of the roles.
func (u phraseList) takeLeading(roles ...phraseRole) phraseList {
	if end := slices.IndexFunc(u, func(p phrase) bool { return !slices.Contains(roles, p.role) }); end >= 0 {
		return u[:end]
	}
	return u
}

func (u phraseList) hasOnlyRoles(roles ...phraseRole) bool {
	return len(u.takeLeading(roles...)) == len(u)
}

func (u phraseList) isApproval() bool {
	return u.hasRole(roleBotName) && u.hasRole(roleApproval) &&
		u.hasOnlyRoles(roleBotName, roleApproval, rolePoliteness, roleAgreement)
}

func (u phraseList) isInvalidApproval() bool {
	// "Is this approved?" needs an answer, and "ok?" a hint.
	if u.hasRole(roleQuestion) && u.hasRole(roleFiller) {
		return false
	}
	return u.hasRole(roleApproval, roleAgreement, roleInvalidApproval) && u.hasOnlyRoles(roleBotName, roleApproval,
		rolePoliteness, roleAgreement, roleInvalidApproval, roleFiller, roleQuestion)
}

// isConditionalApproval looks for a condition, and an approval word that is meant as one.
func (u phraseList) isConditionalApproval() bool {
	if !u.hasRole(roleCondition) {
		return false
	}
	leadingCount := len(u.takeLeading(roleBotName, roleApproval, rolePoliteness, roleAgreement, roleInvalidApproval))
	for i, p := range u {
		if p.role != roleApproval && p.role != roleInvalidApproval || u[max(0, i-2):i].hasRole(roleNegation) {
			continue
		}
		// "Go" and "ok" are common in other senses, so their position decides.
		standsAlone := i == len(u)-1 || u[i+1].role != roleOther && u[i+1].role != roleFiller
		switch p.text {
		case "go":
			if i < leadingCount && standsAlone {
				return true
			}
		case "approve", "approved", "/approve", "go ahead", "lgtm", "godkend", "godkender", "godkendt":
			return true
		default:
			if i < leadingCount || standsAlone {
				return true
			}
		}
	}
	return false
}
