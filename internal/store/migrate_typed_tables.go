package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// typedTablesFile is migration 8. It is run from Go, because SQLite and PostgreSQL share no JSON or time functions.
const typedTablesFile = "00008_typed_tables.sql"

// legacyEntry is a row of the table entries, which held JSON values of all types under prefixed names.
type legacyEntry struct {
	name, value string
	storedAt    int64
}

func migrateToTypedTables(ctx context.Context, tx *sql.Tx) error {
	schema, err := migrations.ReadFile("migrations/" + typedTablesFile)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, string(schema)); err != nil {
		return err
	}
	entries, err := scanRows(ctx, tx, func(e *legacyEntry) []any { return []any{&e.name, &e.value, &e.storedAt} },
		`SELECT name, value, stored_at FROM entries`)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		table, rows, err := entry.convert()
		for _, row := range rows {
			if err == nil {
				err = insertRow(ctx, tx, table, row)
			}
		}
		if err != nil {
			return fmt.Errorf("move the entry %q: %w", entry.name, err)
		}
	}
	_, err = tx.ExecContext(ctx, `DROP TABLE entries`)
	return err
}

func insertRow(ctx context.Context, tx *sql.Tx, table string, values []any) error {
	parameters := make([]string, len(values))
	for i := range values {
		parameters[i] = fmt.Sprint("$", i+1)
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO `+table+` VALUES (`+strings.Join(parameters, ", ")+`)`, values...)
	return err
}

// convert returns the table for e and the rows to insert. An entry of an unknown type has none.
func (e legacyEntry) convert() (table string, rows [][]any, err error) {
	var groups []string
	matches := func(pattern string) bool {
		groups = regexp.MustCompile(`^` + pattern + `$`).FindStringSubmatch(e.name)
		return groups != nil
	}
	parseInt := func(digits string) int64 {
		number, _ := strconv.ParseInt(digits, 10, 64)
		return number
	}
	decodeValue := func(target any) { err = json.Unmarshal([]byte(e.value), target) }
	decodeMillis := func() int64 {
		var value time.Time
		decodeValue(&value)
		return toMillis(value)
	}
	var row []any
	switch {
	case matches(`checks/.*`):
		table, row = "check_results", []any{e.name, e.value, e.storedAt}
	case matches(`source (\S+)#(\d+) (.*)`):
		table, row = "prompt_sources", []any{groups[1], parseInt(groups[2]), groups[3], e.value, e.storedAt}
	case matches(`identity (.+)`):
		var identity string
		decodeValue(&identity)
		table, row = "repositories", []any{groups[1], identity, "", e.storedAt}
	case matches(`first seen (\d+)`):
		table, row = "first_seen", []any{parseInt(groups[1]), decodeMillis()}
	case matches(`doubt (.+)`):
		table, row = "pending_writes", []any{groups[1], time.Duration(parseInt(e.value)).Milliseconds(), e.storedAt}
	case matches(`task (.+)`):
		table, row = "task_issues", []any{groups[1], parseInt(e.value), e.storedAt}
	case matches(`pass (\w+) (\w+)`):
		table, row = "dashboard_tokens", []any{groups[1], groups[2], decodeMillis()}
	case matches(`last poll`):
		table, row = "last_poll", []any{1, decodeMillis()}
	case matches(`conversation (.+)`):
		var value struct {
			Session   string
			Questions int
			Last      time.Time
		}
		decodeValue(&value)
		table, row = "conversations", []any{groups[1], value.Session, value.Questions, toMillis(value.Last)}
	case matches(`(telegram.*) since`):
		table, row = "chat_bots", []any{groups[1], decodeMillis()}
	case matches(`(telegram.*) digest`):
		var total SpendTotal
		decodeValue(&total)
		table, row = "chat_digests", []any{groups[1], total.At.UnixNano(), total.Tokens, total.USD}
	case matches(`(backlog \S+ \S+) schedule`):
		var value struct {
			Schedule string
			Until    time.Time
		}
		decodeValue(&value)
		table, row = "backlog_schedules", []any{groups[1], value.Schedule, toMillis(value.Until)}
	case matches(`backlog \S+ \S+`):
		table, row = "backlog_states", []any{e.name, e.value}
	case matches(`backlog-request (.+)`):
		table, row = "backlog_request_keys", []any{groups[1], e.storedAt}
	case matches(`backlog-(done|failed)-.+`):
		table, row = "backlog_outcomes", []any{e.name, e.value, e.storedAt}
	case matches(`people (.*)`):
		var userIDs map[string]int64
		decodeValue(&userIDs)
		for login, id := range userIDs {
			rows = append(rows, []any{groups[1], login, id})
		}
		return "pinned_users", rows, err
	default:
		return "", nil, nil
	}
	return table, [][]any{row}, err
}
