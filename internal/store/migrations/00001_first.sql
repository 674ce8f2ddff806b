-- The same SQL runs on SQLite and PostgreSQL. Times are Unix milliseconds; 0 means never.
-- Those that put work off (look_at, retry_at, expires_at) are on the database's clock.

-- +goose Up
CREATE TABLE threads (
    repo       TEXT    NOT NULL,
    number     BIGINT  NOT NULL,
    title      TEXT    NOT NULL DEFAULT '',
    url        TEXT    NOT NULL DEFAULT '',
    is_pull    BOOLEAN NOT NULL DEFAULT FALSE,
    merged     BOOLEAN NOT NULL DEFAULT FALSE,
    status     TEXT    NOT NULL DEFAULT '',
    turn       TEXT    NOT NULL DEFAULT '',
    reason     TEXT    NOT NULL DEFAULT '',
    priority   BIGINT  NOT NULL DEFAULT 0,
    changed_at BIGINT  NOT NULL DEFAULT 0,
    -- dirty counts wake-ups, and clean is the count that the last look started from.
    dirty      BIGINT  NOT NULL DEFAULT 0,
    clean      BIGINT  NOT NULL DEFAULT 0,
    look_at    BIGINT  NOT NULL DEFAULT 0,
    -- What the watcher compares to notice CI and base changes, which raise no event.
    pulse      TEXT    NOT NULL DEFAULT '',
    due        TEXT    NOT NULL DEFAULT '',
    due_queue  TEXT    NOT NULL DEFAULT '',
    due_since  BIGINT  NOT NULL DEFAULT 0,
    job_id     BIGINT  NOT NULL DEFAULT 0,
    failures   BIGINT  NOT NULL DEFAULT 0,
    -- faults counts those of the due step's failures that were no outage.
    faults     BIGINT  NOT NULL DEFAULT 0,
    retry_at   BIGINT  NOT NULL DEFAULT 0,
    error      TEXT    NOT NULL DEFAULT '',
    PRIMARY KEY (repo, number)
);
CREATE INDEX threads_look ON threads (look_at) WHERE look_at > 0;
CREATE INDEX threads_due ON threads (priority, due_since) WHERE due <> '';
CREATE INDEX threads_pulse ON threads (repo, number) WHERE pulse <> '';

CREATE TABLE facts (
    repo   TEXT   NOT NULL,
    number BIGINT NOT NULL,
    kind   TEXT   NOT NULL,
    event  BIGINT NOT NULL,
    value  TEXT   NOT NULL,
    PRIMARY KEY (repo, number, kind, event, value)
);

CREATE TABLE attempts (
    repo    TEXT    NOT NULL,
    number  BIGINT  NOT NULL,
    step    TEXT    NOT NULL,
    counted BOOLEAN NOT NULL,
    paid    BOOLEAN NOT NULL,
    state   TEXT    NOT NULL,
    PRIMARY KEY (repo, number)
);

CREATE TABLE sessions (
    id          TEXT    PRIMARY KEY,
    repo        TEXT    NOT NULL,
    number      BIGINT  NOT NULL,
    kind        TEXT    NOT NULL,
    title       TEXT    NOT NULL,
    engine      TEXT    NOT NULL,
    model       TEXT    NOT NULL,
    lease       TEXT    NOT NULL,
    day         TEXT    NOT NULL,
    started_at  BIGINT  NOT NULL,
    ended_at    BIGINT  NOT NULL DEFAULT 0,
    outcome     TEXT    NOT NULL DEFAULT '',
    reason      TEXT    NOT NULL DEFAULT '',
    stop        BOOLEAN NOT NULL DEFAULT FALSE,
    pull        BIGINT  NOT NULL DEFAULT 0,
    turns       BIGINT  NOT NULL DEFAULT 0,
    input       BIGINT  NOT NULL DEFAULT 0,
    output      BIGINT  NOT NULL DEFAULT 0,
    cache_read  BIGINT  NOT NULL DEFAULT 0,
    cache_write BIGINT  NOT NULL DEFAULT 0,
    usd         DOUBLE PRECISION NOT NULL DEFAULT 0,
    priced      BOOLEAN NOT NULL DEFAULT FALSE,
    failed_gate TEXT    NOT NULL DEFAULT ''
);
CREATE INDEX sessions_day ON sessions (day, repo, number);
CREATE INDEX sessions_started ON sessions (started_at);
CREATE INDEX sessions_thread ON sessions (repo, number);

-- What a session changed, and what the gates made of it.
CREATE TABLE changes (
    session TEXT  PRIMARY KEY,
    patch   BYTEA,
    report  TEXT  NOT NULL DEFAULT ''
);

-- Only used on PostgreSQL, where any machine must be able to show or resume a session.
CREATE TABLE transcripts (
    session TEXT   NOT NULL,
    line    BIGINT NOT NULL,
    entry   TEXT   NOT NULL,
    PRIMARY KEY (session, line)
);

CREATE TABLE spend (
    day    TEXT   PRIMARY KEY,
    tokens BIGINT NOT NULL DEFAULT 0,
    usd    DOUBLE PRECISION NOT NULL DEFAULT 0
);

CREATE TABLE leases (
    name       TEXT   PRIMARY KEY,
    node       TEXT   NOT NULL,
    epoch      BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE events (
    id          TEXT    PRIMARY KEY,
    happened_at BIGINT  NOT NULL,
    handled     BOOLEAN NOT NULL DEFAULT FALSE,
    event       TEXT    NOT NULL
);
CREATE INDEX events_waiting ON events (happened_at) WHERE NOT handled;

CREATE TABLE entries (
    name      TEXT   PRIMARY KEY,
    value     TEXT   NOT NULL,
    stored_at BIGINT NOT NULL
);
