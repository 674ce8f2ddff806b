//go:build !unit

package gate

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/evidence"
)

func generateLines(n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintln(&lines, "line", i)
	}
	return lines.String()
}

func TestEvaluateChange_EnforcesLineLimit(t *testing.T) {
	f := newFixture(t, fileContents{"big": generateLines(900)})
	f.requirePass(fileContents{"a": generateLines(800)})
	f.requirePass(fileContents{"big": deletedFile, "moved": generateLines(900)})
	require.Contains(t, f.requireFailure(evidence.GateChangedLines,
		fileContents{"a": generateLines(400), "b": generateLines(401)}).Reason, "801 lines")
	f.requireFailure(evidence.GateChangedLines, fileContents{"big": deletedFile})

	require.Equal(t, 5010,
		f.requirePass(fileContents{"web/package-lock.json": generateLines(5000), "a": generateLines(10)}).Size.Added)
	f.requireFailure(evidence.GateChangedLines, fileContents{"go.sum": generateLines(20_001)})
}

func TestEvaluateChange_EnforcesBinaryByteLimit(t *testing.T) {
	binary := func(n int) string { return "\x00" + strings.Repeat("b", n-1) }
	minifiedLine := strings.Repeat("m", 20_000) + "\n"
	f := newFixture(t, fileContents{"logo": binary(20_000), "app.min.js": minifiedLine})
	f.requirePass(fileContents{"a": binary(10_000)})
	f.requirePass(fileContents{"logo": deletedFile, "img/logo": binary(20_000), "app.min.js": minifiedLine + "more\n"})
	f.requirePass(fileContents{"logo": deletedFile})
	for _, edits := range []fileContents{
		{"a": binary(10_001)}, {"a": binary(6000), "b": binary(6000)}, {"logo": binary(20_001)},
		{"a": minifiedLine}, {"app.min.js": minifiedLine + minifiedLine},
	} {
		require.Contains(t, f.requireFailure(evidence.GateBinaryBytes, edits).Reason, "project.max_binary_bytes")
	}
}

func newPrivateKey(t *testing.T) string {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func TestEvaluateChange_RejectsAndRedactsSecrets(t *testing.T) {
	f := newFixture(t, fileContents{"a": "a\n"})
	key, tail := newPrivateKey(t), strings.Repeat("Ab3", 12)
	body := strings.Split(key, "\n")[1]
	for content, value := range map[string]string{
		"token = " + forgeToken:                                        forgeToken,
		"\x00\x01" + forgeToken + "\x00":                               forgeToken,
		strings.Join(strings.Split(forgeToken, ""), "\x00"):            forgeToken,
		base64.StdEncoding.EncodeToString([]byte("bot:" + forgeToken)): forgeToken,
		key:                                   body,
		strconv.Quote(key):                    body,
		strings.ReplaceAll(key, "\n", "\r\n"): body,
		"TOKEN=ghp_" + tail:                   tail,
		"data\x00glpat-" + tail:               tail,
		`"a\nsk-ant-api03-` + tail + `"`:      tail,
		"AKIA" + strings.Repeat("Q7", 8):      "Q7Q7",
	} {
		reason := f.requireFailure(evidence.GateSecret, fileContents{"config": content}).Reason
		require.Contains(t, reason, "in config")
		require.NotContains(t, reason, value)
	}
	require.NotContains(t, f.requireFailure(evidence.GateSecret, fileContents{"dir/" + forgeToken: "x"}).Reason,
		forgeToken)
	require.NotContains(t,
		f.requireFailure(evidence.GateProtectedPaths, fileContents{".claude/" + forgeToken: "x"}).Reason,
		forgeToken)

	header, _, _ := strings.Cut(key, "\n")
	f.requirePass(fileContents{
		"doc": "none\nAKIAIOSFODNN7" + "EXAMPLE ghp_" + strings.Repeat("x",
			36) + "\nif line == \"" + header + "\" {\ntask-" + tail + tail[:12] + "\n",
	})
}

func TestEvaluateChange_AllowsExistingSecrets(t *testing.T) {
	key := newPrivateKey(t)
	f := newFixture(t, fileContents{"fixture": key + "one\n", "leak": forgeToken + "\n"})
	f.requirePass(fileContents{"fixture": key + "two\n", "leak": forgeToken + "\nmore\n"})
	f.requirePass(fileContents{"fixture": "one\n", "elsewhere": generateLines(50) + key})
	f.requirePass(fileContents{"leak": deletedFile})
	f.requireFailure(evidence.GateSecret, fileContents{"fixture": newPrivateKey(t) + "one\n"})
	f.requireFailure(evidence.GateSecret, fileContents{"leak": forgeToken + "\n" + forgeToken + "\n"})
}

func TestEvaluateChange_RejectsConflictMarkers(t *testing.T) {
	f := newFixture(t, fileContents{"a": "base\n", "AGENTS.md": "old\n"})
	ourCommit := f.createCommit(f.writeTree(f.base, fileContents{"a": "ours\n"}), f.base)
	theirCommit := f.createCommit(f.writeTree(f.base, fileContents{
		"a": "theirs\n", "AGENTS.md": "new\n", "big": generateLines(900),
	}), f.base)
	mergedTree, conflicts, err := f.mirror.Merge(t.Context(), ourCommit, theirCommit)
	require.NoError(t, err)
	markedContent, err := f.mirror.ReadFile(t.Context(), mergedTree, "a")
	require.NoError(t, err)
	resolveConflicts := func(edits fileContents) Candidate {
		return Candidate{
			Request: f.newRequest(f.writeTree(mergedTree, edits)), StartTreeish: mergedTree, BaselineCommit: ourCommit,
			Conflicts: conflicts,
		}
	}
	f.requireOutcome(evidence.GateConflictMarkers, resolveConflicts(nil))
	f.requireOutcome(evidence.GateConflictMarkers, resolveConflicts(fileContents{"a": "both\r\n>>>>>>> theirs\r\n"}))
	f.requireOutcome(evidence.GateConflictMarkers,
		resolveConflicts(fileContents{"a": deletedFile, "b": string(markedContent)}))
	f.requireOutcome("", resolveConflicts(fileContents{"a": "Heading\n=======\n"}))
	f.requireOutcome("", resolveConflicts(fileContents{"a": deletedFile}))
	f.requireOutcome("", Candidate{
		Request: f.newRequest(theirCommit), StartTreeish: theirCommit, Conflicts: []string{},
	})
}
