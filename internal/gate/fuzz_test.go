package gate

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzSecretScanner_FindsSecretInAnyText(f *testing.F) {
	f.Add("token = \"", "\"\n")
	f.Add("ghp_", "\xff-----BEGIN PRIVATE KEY-----")
	f.Fuzz(func(t *testing.T, textBefore, textAfter string) {
		const token = "0123456789abcdef0123456789abcdef01234567"
		s, content := newSecretScanner([]string{token}), textBefore+token+textAfter
		require.NotEmpty(t, s.findSecrets(content))
		require.NotContains(t, s.redactSecrets(content), token)
	})
}
