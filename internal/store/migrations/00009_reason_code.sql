-- +goose Up
-- An existing row gets its code at its next evaluation, and keeps changed_at if its turn is unchanged.
ALTER TABLE threads ADD COLUMN reason_code TEXT NOT NULL DEFAULT '';
