//go:build interop

package store

import (
	"testing"

	"github.com/stretchr/testify/require"

	server "samovar/internal/testkit/postgres"
)

func TestInteropStore_OnPostgreSQL(t *testing.T) {
	database := server.New(t)
	runSuite(t, database.NewDatabase)

	t.Run("a frozen machine's locks are freed", func(t *testing.T) {
		s := must(Open(t.Context(), t.TempDir(), database.NewDatabase(t)))
		defer s.Close()
		require.NoError(t, s.MarkDirty(t.Context(), testThread))
		frozenTransaction := must(s.db.BeginTx(t.Context(), nil))
		must(frozenTransaction.ExecContext(t.Context(), `UPDATE threads SET title = 'stale'`))
		require.NoError(t, s.MarkDirty(t.Context(), testThread))
		require.Error(t, frozenTransaction.Commit())
	})
}
