-- +goose Up
CREATE TABLE backlog_runs (
    id         TEXT   PRIMARY KEY,
    lease      TEXT   NOT NULL,
    started_at BIGINT NOT NULL,
    run        TEXT   NOT NULL
);
CREATE INDEX backlog_runs_started ON backlog_runs (started_at);

CREATE TABLE backlog_requests (
    repo     TEXT   PRIMARY KEY,
    asked_at BIGINT NOT NULL
);
