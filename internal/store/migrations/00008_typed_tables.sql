-- migrate_typed_tables.go runs this file, moves the rows of entries into the new tables, and drops entries.
-- Times are Unix milliseconds unless the column's name says otherwise.

-- The sessions of one attempt share attempt_id, which is the ID of the first. Before, the second was named ID-2.
ALTER TABLE sessions ADD COLUMN attempt_id TEXT NOT NULL DEFAULT '';
UPDATE sessions SET attempt_id = CASE WHEN id LIKE '%-2' THEN SUBSTR(id, 1, LENGTH(id) - 2) ELSE id END;
CREATE INDEX sessions_attempt ON sessions (attempt_id);

ALTER TABLE attempts RENAME COLUMN paid TO has_result;

DROP INDEX threads_look;
DROP INDEX threads_due;
DROP INDEX threads_pulse;
ALTER TABLE threads RENAME COLUMN turn TO waiting_on;
ALTER TABLE threads RENAME COLUMN dirty TO dirty_count;
ALTER TABLE threads RENAME COLUMN clean TO evaluated_count;
ALTER TABLE threads RENAME COLUMN look_at TO evaluate_at;
ALTER TABLE threads RENAME COLUMN pulse TO ci_fingerprint;
ALTER TABLE threads RENAME COLUMN due TO pending_key;
ALTER TABLE threads RENAME COLUMN due_queue TO pending_queue;
ALTER TABLE threads RENAME COLUMN due_since TO pending_since;
ALTER TABLE threads RENAME COLUMN faults TO step_error_count;
-- pending_abort: the attempt at the step with pending_key is to be ended, not continued.
ALTER TABLE threads ADD COLUMN pending_abort BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE threads SET pending_abort = TRUE, pending_key = SUBSTR(pending_key, 1, LENGTH(pending_key) - 4)
    WHERE pending_key LIKE '% end';
-- Such a row is dirty and has evaluate_at set, so it is still evaluated.
UPDATE threads SET pending_key = '', pending_since = 0 WHERE pending_key = 'look';
CREATE INDEX threads_evaluate ON threads (evaluate_at) WHERE evaluate_at > 0;
CREATE INDEX threads_pending ON threads (priority, pending_since) WHERE pending_key <> '';
CREATE INDEX threads_ci ON threads (repo, number) WHERE ci_fingerprint <> '';

-- Which repository a name, in lower case, belongs to, and how the forge spells it.
CREATE TABLE repositories (
    name      TEXT   PRIMARY KEY,
    identity  TEXT   NOT NULL DEFAULT '',
    spelling  TEXT   NOT NULL DEFAULT '',
    stored_at BIGINT NOT NULL DEFAULT 0
);

-- When a repository was first seen. Threads older than that, less forge.lookback, are ignored.
CREATE TABLE first_seen (
    repo_id BIGINT PRIMARY KEY,
    seen_at BIGINT NOT NULL
);

-- The user ID that each configured login had when it was first listed.
CREATE TABLE pinned_users (
    forge_url TEXT   NOT NULL,
    login     TEXT   NOT NULL,
    user_id   BIGINT NOT NULL,
    PRIMARY KEY (forge_url, login)
);

-- The posts, as JSON, that the session of a step was given.
CREATE TABLE prompt_sources (
    repo      TEXT   NOT NULL,
    number    BIGINT NOT NULL,
    step_key  TEXT   NOT NULL,
    posts     TEXT   NOT NULL,
    stored_at BIGINT NOT NULL,
    PRIMARY KEY (repo, number, step_key)
);

-- A forge write with an unknown outcome: the next holder of the lease waits before it reads the forge.
CREATE TABLE pending_writes (
    lease     TEXT   PRIMARY KEY,
    wait_ms   BIGINT NOT NULL,
    stored_at BIGINT NOT NULL
);

-- The issue that was filed for a chat message.
CREATE TABLE task_issues (
    message_key TEXT   PRIMARY KEY,
    number      BIGINT NOT NULL,
    stored_at   BIGINT NOT NULL
);

-- The gates' cache of check runs, as JSON.
CREATE TABLE check_results (
    cache_key TEXT   PRIMARY KEY,
    result    TEXT   NOT NULL,
    stored_at BIGINT NOT NULL
);

CREATE TABLE dashboard_tokens (
    kind       TEXT   NOT NULL,
    hash       TEXT   NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (kind, hash)
);

-- One row: the leader's last successful poll.
CREATE TABLE last_poll (
    id        BIGINT PRIMARY KEY CHECK (id = 1),
    polled_at BIGINT NOT NULL
);

-- The session that answers a chat's questions.
CREATE TABLE conversations (
    name           TEXT   PRIMARY KEY,
    session        TEXT   NOT NULL,
    question_count BIGINT NOT NULL,
    asked_at       BIGINT NOT NULL
);

-- Events from before notify_since are not sent by a chat bot.
CREATE TABLE chat_bots (
    name         TEXT   PRIMARY KEY,
    notify_since BIGINT NOT NULL
);

-- The total spend at a chat bot's last digest. sent_at_ns is part of the next digest's idempotency key.
CREATE TABLE chat_digests (
    bot        TEXT   PRIMARY KEY,
    sent_at_ns BIGINT NOT NULL,
    tokens     BIGINT NOT NULL,
    usd        DOUBLE PRECISION NOT NULL
);

-- A backlog's unfinished attempts, as JSON.
CREATE TABLE backlog_states (
    lease TEXT PRIMARY KEY,
    state TEXT NOT NULL
);

-- The time up to which a backlog's schedule has had its runs.
CREATE TABLE backlog_schedules (
    backlog      TEXT   PRIMARY KEY,
    schedule     TEXT   NOT NULL,
    served_until BIGINT NOT NULL
);

-- The evidence, as JSON, for the commit of a backlog task.
CREATE TABLE backlog_outcomes (
    commit_key TEXT   PRIMARY KEY,
    outcome    TEXT   NOT NULL,
    stored_at  BIGINT NOT NULL
);

-- The idempotency keys of the requests in backlog_requests, also of completed ones.
CREATE TABLE backlog_request_keys (
    request_key TEXT   PRIMARY KEY,
    stored_at   BIGINT NOT NULL
);
