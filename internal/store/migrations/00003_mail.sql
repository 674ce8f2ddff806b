-- +goose Up
-- Messages to and from a chat. A row stays after it is done, so that its ID stays taken
-- and so that a reply or a button can be traced to what it answers.
CREATE TABLE mail (
    box       TEXT    NOT NULL,
    id        TEXT    NOT NULL,
    -- Unix nanoseconds, as this also orders a box.
    posted_at BIGINT  NOT NULL,
    done      BOOLEAN NOT NULL DEFAULT FALSE,
    receipt   BIGINT  NOT NULL DEFAULT 0,
    topic     TEXT    NOT NULL,
    item      TEXT    NOT NULL,
    PRIMARY KEY (box, id)
);
CREATE INDEX mail_waiting ON mail (box, posted_at) WHERE NOT done;
CREATE INDEX mail_receipt ON mail (box, receipt);
CREATE INDEX mail_topic ON mail (box, topic);
