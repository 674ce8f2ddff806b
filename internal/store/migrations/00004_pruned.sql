-- +goose Up
-- What pruned sessions added up to. Prometheus takes a counter that falls for a restart and a burst of work.
CREATE TABLE pruned_sessions (
    outcome     TEXT   NOT NULL,
    failed_gate TEXT   NOT NULL,
    sessions    BIGINT NOT NULL,
    unpriced    BIGINT NOT NULL,
    input       BIGINT NOT NULL,
    output      BIGINT NOT NULL,
    cache_read  BIGINT NOT NULL,
    cache_write BIGINT NOT NULL,
    usd         DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (outcome, failed_gate)
);
