-- +goose Up
-- estimated: usd rests on the fallback price, or on estimated tokens.
ALTER TABLE sessions ADD COLUMN estimated BOOLEAN NOT NULL DEFAULT FALSE;
-- Sessions with the same task_key work on the same task. The patch of one that reached a limit starts the next.
ALTER TABLE sessions ADD COLUMN task_key TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN limit_reached BOOLEAN NOT NULL DEFAULT FALSE;
