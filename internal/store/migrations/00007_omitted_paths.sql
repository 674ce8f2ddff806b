-- +goose Up
-- omitted: a JSON array of the paths that the session wrote and that its patch lacks.
ALTER TABLE changes ADD COLUMN omitted TEXT NOT NULL DEFAULT 'null';
