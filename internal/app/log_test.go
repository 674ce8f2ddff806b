package app

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"samovar/internal/text"
)

func TestLogger_WritesSingleRedactedLines(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer file.Close()
	log := newLoggerForWriter(file, nil, text.NewRedactor([]string{"the-token-1234"}))
	log.Debug("unasked for")
	log.Warn("a title\nERR forged \x1b[2J", "error", "refused the-token-1234\n\x1b[31m")
	writtenLog, err := os.ReadFile(file.Name())
	require.NoError(t, err)
	require.Regexp(t, `^[\d: -]+ WRN a title\\nERR forged [^\n\x1b]+ error="refused \[redacted\][^\n\x1b]+\n$`,
		string(writtenLog))
}
