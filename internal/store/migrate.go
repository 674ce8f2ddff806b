package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed migrations/*.sql
var migrations embed.FS

func newMigrationProvider(db *sql.DB, dialect goose.Dialect) (*goose.Provider, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(dialect, db, files, goose.WithExcludeNames([]string{typedTablesFile}),
		goose.WithGoMigrations(goose.NewGoMigration(8, &goose.GoFunc{RunTx: migrateToTypedTables}, nil)))
}

// migrate upgrades Samovar's and River's tables. The caller must hold a lock that excludes other processes.
func migrate[Tx any](ctx context.Context, db *sql.DB, dialect goose.Dialect, driver riverdriver.Driver[Tx]) error {
	provider, err := newMigrationProvider(db, dialect)
	if err != nil {
		return err
	}
	currentVersion, latestVersion, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("the database cannot be read: %w", err)
	}
	if currentVersion > latestVersion {
		return fmt.Errorf("the database has format %d, and this Samovar knows formats up to %d: upgrade Samovar; "+
			"nothing was changed", currentVersion, latestVersion)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("upgrading the database: %w", err)
	}
	riverMigrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = riverMigrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return fmt.Errorf("upgrading the job queue: %w", err)
	}
	return nil
}
