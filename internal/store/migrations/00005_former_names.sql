-- +goose Up
-- The earlier names of renamed repositories, in lower case. Relayed posts are signed with the name of their time.
CREATE TABLE former_names (
    repo_identity TEXT NOT NULL,
    name          TEXT NOT NULL,
    PRIMARY KEY (repo_identity, name)
);
