// Package text filters untrusted text between a forge and a model.
//
// For input, [ExtractVisible] and [ExtractProse] reduce a post to what a reader of the page sees, so that hidden text
// cannot instruct the model. For output, [SanitizeMarkdown] and [SanitizePlain] neutralize everything that the forge
// acts on: markers, commands, closing keywords, mentions and images.
package text

import (
	"regexp"
	"sync"
)

// compileLazily defers the compilation of expr until its first use.
func compileLazily(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
