BEGIN TRANSACTION;
CREATE TABLE attempts (
    repo    TEXT    NOT NULL,
    number  BIGINT  NOT NULL,
    step    TEXT    NOT NULL,
    counted BOOLEAN NOT NULL,
    paid    BOOLEAN NOT NULL,
    state   TEXT    NOT NULL,
    PRIMARY KEY (repo, number)
);
INSERT INTO "attempts" VALUES('maintainer/shop8',1,'25561017fc98c39f3beffd3ae610a234',1,1,'{"step":{"Marker":{"Kind":"","Version":0,"Key":"25561017fc98c39f3beffd3ae610a234","Step":"implement","Seen":0,"Text":"","Head":"","Language":"","OtherLabels":"","Dependencies":0,"Issue":0,"Pull":0,"Approval":36,"Approver":"maintainer","Verdict":"","As":0,"Answers":0,"Files":0,"Signature":"","Sum":""},"Answers":null,"ToReviewer":false,"Branch":"","Notes":null,"Detail":"","Failing":null,"Repeats":null},"session":"ei663zd5zw","base":"94187ffe7045263b4e53a20ef80084f134613b2b","head":"94187ffe7045263b4e53a20ef80084f134613b2b","branch":"samovar/issue-1-the-total-is-wrong","base_branch":"main","result":{"change":{"title":"Add the prices","summary":"Summary of: Add the prices"},"tree":"8a4d12160d30017bab976d630c84cc2f96858ec2","patch":"ZGlmZiAtLWdpdCBhL3Rlc3RzL3N1bS5zaCBiL3Rlc3RzL3N1bS5zaApuZXcgZmlsZSBtb2RlIDEwMDY0NAppbmRleCAwMDAwMDAwLi41YTYzYWQwCi0tLSAvZGV2L251bGwKKysrIGIvdGVzdHMvc3VtLnNoCkBAIC0wLDAgKzEgQEAKK3Rlc3QgIiQoc2ggdG90YWwuc2ggMiAzKSIgPSA1CmRpZmYgLS1naXQgYS90b3RhbC5zaCBiL3RvdGFsLnNoCmluZGV4IGUzZGFmOTcuLjVjZDEyMGIgMTAwNjQ0Ci0tLSBhL3RvdGFsLnNoCisrKyBiL3RvdGFsLnNoCkBAIC0xLDIgKzEsMiBAQAogIyBQcmludHMgdGhlIHRvdGFsIG9mIHR3byBwcmljZXMuCi1lY2hvICQoKCQxIC0gJDIpKQorZWNobyAkKCgkMSArICQyKSkK","report":{"size":{"files":2,"added":2,"deleted":1},"checks":[{"command":"sh check.sh","passed":true,"took":54380474}],"before":{"passed":1,"failed":0,"skipped":0},"after":{"passed":2,"failed":0,"skipped":0},"proof":{"files":["tests/sum.sh"],"fail_before":true}},"session":"ei663zd5zw","model":"scripted","usage":{"turns":1,"input":874,"output":20,"cache_read":0,"cache_write":0,"usd":0,"priced":false}},"finished":"2027-01-02T15:45:47.324542732Z","commit":"a42c5e77649188368c70e44249e95bf5d5c58c3d"}');
CREATE TABLE backlog_requests (
    repo     TEXT   PRIMARY KEY,
    asked_at BIGINT NOT NULL
);
CREATE TABLE backlog_runs (
    id         TEXT   PRIMARY KEY,
    lease      TEXT   NOT NULL,
    started_at BIGINT NOT NULL,
    run        TEXT   NOT NULL
);
CREATE TABLE changes (
    session TEXT  PRIMARY KEY,
    patch   BYTEA,
    report  TEXT  NOT NULL DEFAULT ''
);
INSERT INTO "changes" VALUES('ei663zd5zw',X'64696666202D2D67697420612F74657374732F73756D2E736820622F74657374732F73756D2E73680A6E65772066696C65206D6F6465203130303634340A696E64657820303030303030302E2E356136336164300A2D2D2D202F6465762F6E756C6C0A2B2B2B20622F74657374732F73756D2E73680A4040202D302C30202B312040400A2B7465737420222428736820746F74616C2E7368203220332922203D20350A64696666202D2D67697420612F746F74616C2E736820622F746F74616C2E73680A696E64657820653364616639372E2E35636431323062203130303634340A2D2D2D20612F746F74616C2E73680A2B2B2B20622F746F74616C2E73680A4040202D312C32202B312C322040400A2023205072696E74732074686520746F74616C206F662074776F207072696365732E0A2D6563686F202428282431202D20243229290A2B6563686F202428282431202B20243229290A','{"size":{"files":2,"added":2,"deleted":1},"checks":[{"command":"sh check.sh","passed":true,"took":54380474}],"before":{"passed":1,"failed":0,"skipped":0},"after":{"passed":2,"failed":0,"skipped":0},"proof":{"files":["tests/sum.sh"],"fail_before":true}}');
CREATE TABLE entries (
    name      TEXT   PRIMARY KEY,
    value     TEXT   NOT NULL,
    stored_at BIGINT NOT NULL
);
INSERT INTO "entries" VALUES('people http://127.0.0.1:33691','{"author":3,"maintainer":2}',1798904716628);
INSERT INTO "entries" VALUES('first seen 8','"2027-01-02T15:45:16.787141295Z"',1798904716811);
INSERT INTO "entries" VALUES('source maintainer/shop8#1 13cfdf1b5d7f8105eb26439f1c742aeb','[{"id":0,"author":"author","text":"The total of 2 and 3 should be 5, but the shop shows -1.","raw":"The total of 2 and 3 should be 5, but the shop shows -1."}]',1798904723738);
INSERT INTO "entries" VALUES('last poll','"2027-01-02T15:46:04.660039041Z"',1798904765103);
INSERT INTO "entries" VALUES('checks/dc3556dd04e1e76d22375857e7b5b68f14eef67b/24065339706a97f17bf0757c48b39ef726f58de0101204aed31ec14b8edec4b7','{"run":{"checks":[{"command":"sh check.sh","passed":true,"took":46312020}],"tests":{"passed":1,"failed":0,"skipped":0},"failure":null,"unfinished":false},"at":"2027-01-02T15:45:42.90406087Z","dependencies":"94187ffe7045263b4e53a20ef80084f134613b2b false"}',1798904742904);
INSERT INTO "entries" VALUES('checks/8a4d12160d30017bab976d630c84cc2f96858ec2/24065339706a97f17bf0757c48b39ef726f58de0101204aed31ec14b8edec4b7','{"run":{"checks":[{"command":"sh check.sh","passed":true,"took":54380474}],"tests":{"passed":2,"failed":0,"skipped":0},"failure":null,"unfinished":false},"at":"2027-01-02T15:45:46.720165965Z","dependencies":"94187ffe7045263b4e53a20ef80084f134613b2b false"}',1798904746720);
INSERT INTO "entries" VALUES('doubt thread maintainer/shop8#1','2000000000',1798904765941);
CREATE TABLE events (
    id          TEXT    PRIMARY KEY,
    happened_at BIGINT  NOT NULL,
    handled     BOOLEAN NOT NULL DEFAULT FALSE,
    event       TEXT    NOT NULL
);
INSERT INTO "events" VALUES('maintainer/shop8#1 13cfdf1b5d7f8105eb26439f1c742aeb kbg4b3nhcc progress propose: the agent is working',1798904725772,0,'{"id":"maintainer/shop8#1 13cfdf1b5d7f8105eb26439f1c742aeb kbg4b3nhcc progress propose: the agent is working","kind":"progress","at":"2027-01-02T15:45:25.772640495Z","repo":"maintainer/shop8","number":1,"work":"maintainer/shop8#1 13cfdf1b5d7f8105eb26439f1c742aeb kbg4b3nhcc","title":"The total is wrong","text":"propose: the agent is working","url":"http://127.0.0.1:34751/maintainer/shop8/issues/1"}');
INSERT INTO "events" VALUES('maintainer/shop8#1 13cfdf1b5d7f8105eb26439f1c742aeb kbg4b3nhcc proposal',1798904729031,0,'{"id":"maintainer/shop8#1 13cfdf1b5d7f8105eb26439f1c742aeb kbg4b3nhcc proposal","kind":"proposal","at":"2027-01-02T15:45:29.0317654Z","repo":"maintainer/shop8","number":1,"work":"maintainer/shop8#1 13cfdf1b5d7f8105eb26439f1c742aeb kbg4b3nhcc","title":"The total is wrong","text":"### Proposal\n\nThe total subtracts.\n\n#### Likely cause\n\nA minus in total.sh.\n\n#### Planned change\n\nAdd the prices.\n\n#### Tests\n\nCheck that 2 and 3 make 5.\n\n---\n\n**Files:** `total.sh`, `tests/sum.sh`\n\n**Branch:** `samovar/issue-1-the-total-is-wrong`\n\nTo approve, `maintainer` can comment `/approve`, with notes after it if wanted. Adding the label `samovar-approved` approves it. Nothing is built before that. Reply to change the plan, or comment `/cancel`.","url":"http://127.0.0.1:34751/maintainer/shop8/issues/1","comment":35}');
INSERT INTO "events" VALUES('maintainer/shop8#1 25561017fc98c39f3beffd3ae610a234 ei663zd5zw progress implement: the agent is working',1798904741892,0,'{"id":"maintainer/shop8#1 25561017fc98c39f3beffd3ae610a234 ei663zd5zw progress implement: the agent is working","kind":"progress","at":"2027-01-02T15:45:41.892310902Z","repo":"maintainer/shop8","number":1,"work":"maintainer/shop8#1 25561017fc98c39f3beffd3ae610a234 ei663zd5zw","title":"The total is wrong","text":"implement: the agent is working","url":"http://127.0.0.1:34751/maintainer/shop8/issues/1"}');
INSERT INTO "events" VALUES('maintainer/shop8#1 25561017fc98c39f3beffd3ae610a234 ei663zd5zw progress implement: running the gates',1798904744796,0,'{"id":"maintainer/shop8#1 25561017fc98c39f3beffd3ae610a234 ei663zd5zw progress implement: running the gates","kind":"progress","at":"2027-01-02T15:45:44.796026667Z","repo":"maintainer/shop8","number":1,"work":"maintainer/shop8#1 25561017fc98c39f3beffd3ae610a234 ei663zd5zw","title":"The total is wrong","text":"implement: running the gates","url":"http://127.0.0.1:34751/maintainer/shop8/issues/1"}');
CREATE TABLE facts (
    repo   TEXT   NOT NULL,
    number BIGINT NOT NULL,
    kind   TEXT   NOT NULL,
    event  BIGINT NOT NULL,
    value  TEXT   NOT NULL,
    PRIMARY KEY (repo, number, kind, event, value)
);
INSERT INTO "facts" VALUES('maintainer/shop8',1,'greeted',0,'');
INSERT INTO "facts" VALUES('maintainer/shop8',1,'marker',35,'<!-- samovar:proposal v=1 key=13cfdf1b5d7f8105eb26439f1c742aeb step=propose text=6660602cd9f5b806f30b7da9b22f45f5 lang=en sum=a5dbbfafef9b6c0fd5c1770bcfee0df7 -->');
CREATE TABLE goose_db_version (
		id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id INTEGER NOT NULL,
		is_applied INTEGER NOT NULL,
		tstamp TIMESTAMP DEFAULT (datetime('now'))
	);
INSERT INTO "goose_db_version" VALUES(1,0,1,'2027-01-02 15:45:10');
INSERT INTO "goose_db_version" VALUES(2,1,1,'2027-01-02 15:45:10');
INSERT INTO "goose_db_version" VALUES(3,2,1,'2027-01-02 15:45:10');
INSERT INTO "goose_db_version" VALUES(4,3,1,'2027-01-02 15:45:10');
CREATE TABLE leases (
    name       TEXT   PRIMARY KEY,
    node       TEXT   NOT NULL,
    epoch      BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
INSERT INTO "leases" VALUES('serving 127.0.0.1:38949 host','xl3hqon7c4',1,1798904786058);
INSERT INTO "leases" VALUES('leader','xl3hqon7c4',2,1798904782856);
INSERT INTO "leases" VALUES('thread maintainer/shop8#1','xl3hqon7c4',3,1798904786414);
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
CREATE TABLE river_job (
    id integer PRIMARY KEY AUTOINCREMENT,
    args blob NOT NULL DEFAULT (jsonb('{}')),
    attempt integer NOT NULL DEFAULT 0,
    attempted_at timestamp,
    attempted_by blob, -- json
    created_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
    errors blob, -- json
    finalized_at timestamp,
    kind text NOT NULL,
    max_attempts integer NOT NULL DEFAULT 25,
    metadata blob NOT NULL DEFAULT (jsonb('{}')),
    priority integer NOT NULL DEFAULT 1,
    queue text NOT NULL DEFAULT 'default',
    state text NOT NULL DEFAULT 'available',
    scheduled_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
    tags blob NOT NULL DEFAULT (jsonb('[]')),
    unique_key blob,
    unique_states integer,
    CONSTRAINT finalized_or_finalized_at_null CHECK (
        (finalized_at IS NULL AND state NOT IN ('cancelled', 'completed', 'discarded')) OR
        (finalized_at IS NOT NULL AND state IN ('cancelled', 'completed', 'discarded'))
    ),
    CONSTRAINT priority_in_range CHECK (priority >= 1 AND priority <= 4),
    CONSTRAINT queue_length CHECK (length(queue) > 0 AND length(queue) < 128),
    CONSTRAINT kind_length CHECK (length(kind) > 0 AND length(kind) < 128),
    CONSTRAINT state_valid CHECK (state IN ('available', 'cancelled', 'completed', 'discarded', 'pending', 'retryable', 'running', 'scheduled'))
);
INSERT INTO "river_job" VALUES(1,X'CC20477265706FC7106D61696E7461696E65722F73686F7038676E756D6265721331',1,'2027-01-02 15:45:20.734',X'CB1FC71D766D5F323032375F30315F30325431355F34355F31375F343233313337','2027-01-02 15:45:20.343',NULL,'2027-01-02 15:45:29.867','thread',1,X'CC26C71272697665723A756E697175655F6E6F6E6365C71039306236663332393866306234363865',3,'sessions','completed','2027-01-02 15:45:20.343',X'0B',NULL,NULL);
INSERT INTO "river_job" VALUES(2,X'CC20477265706FC7106D61696E7461696E65722F73686F7038676E756D6265721331',1,'2027-01-02 15:45:21.799',X'CB1FC71D766D5F323032375F30315F30325431355F34355F31375F343233313337','2027-01-02 15:45:21.402',NULL,'2027-01-02 15:45:22.274','thread',1,X'CC26C71272697665723A756E697175655F6E6F6E6365C71034626264396435356531633361323262',3,'sessions','completed','2027-01-02 15:45:21.402',X'0B',NULL,NULL);
INSERT INTO "river_job" VALUES(3,X'CC20477265706FC7106D61696E7461696E65722F73686F7038676E756D6265721331',1,'2027-01-02 15:45:37.738',X'CB1FC71D766D5F323032375F30315F30325431355F34355F33335F353737303831','2027-01-02 15:45:37.633',NULL,NULL,'thread',1,X'CC26C71272697665723A756E697175655F6E6F6E6365C71064373436346162333631653130383861',3,'sessions','running','2027-01-02 15:45:37.633',X'0B',NULL,NULL);
CREATE TABLE river_leader (
    elected_at timestamp NOT NULL,
    expires_at timestamp NOT NULL,
    leader_id text NOT NULL,
    name text PRIMARY KEY NOT NULL DEFAULT 'default' CHECK (name = 'default'),
    CONSTRAINT name_length CHECK (length(name) > 0 AND length(name) < 128),
    CONSTRAINT leader_id_length CHECK (length(leader_id) > 0 AND length(leader_id) < 128)
);
INSERT INTO "river_leader" VALUES('2027-01-02 15:45:33.708','2027-01-02 15:46:19.913','vm_2027_01_02T15_45_33_577081','default');
CREATE TABLE river_migration (
    line text NOT NULL,
    version integer NOT NULL,
    created_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
    CONSTRAINT line_length CHECK (length(line) > 0 AND length(line) < 128),
    CONSTRAINT version_gte_1 CHECK (version >= 1),
    PRIMARY KEY (line, version)
);
INSERT INTO "river_migration" VALUES('main',1,'2027-01-02 15:45:11');
INSERT INTO "river_migration" VALUES('main',2,'2027-01-02 15:45:11');
INSERT INTO "river_migration" VALUES('main',3,'2027-01-02 15:45:11');
INSERT INTO "river_migration" VALUES('main',4,'2027-01-02 15:45:11');
INSERT INTO "river_migration" VALUES('main',5,'2027-01-02 15:45:11');
INSERT INTO "river_migration" VALUES('main',6,'2027-01-02 15:45:11');
INSERT INTO "river_migration" VALUES('main',7,'2027-01-02 15:45:15');
INSERT INTO "river_migration" VALUES('main',8,'2027-01-02 15:45:16');
CREATE TABLE river_notification (
    id integer PRIMARY KEY AUTOINCREMENT,
    created_at timestamp NOT NULL DEFAULT (datetime('now', 'subsec')),
    payload text NOT NULL,
    topic text NOT NULL,
    CONSTRAINT topic_length CHECK (length(topic) > 0 AND length(topic) < 128)
);
INSERT INTO "river_notification" VALUES(1,'2027-01-02 15:45:20.419','{"queue": "sessions"}','river_insert');
INSERT INTO "river_notification" VALUES(2,'2027-01-02 15:45:21.433','{"queue": "sessions"}','river_insert');
INSERT INTO "river_notification" VALUES(3,'2027-01-02 15:45:37.635','{"queue": "sessions"}','river_insert');
CREATE TABLE river_queue (
    name text PRIMARY KEY NOT NULL,
    created_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
    metadata blob NOT NULL DEFAULT (jsonb('{}')),
    paused_at timestamp,
    updated_at timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP
);
INSERT INTO "river_queue" VALUES('notices','2027-01-02 15:45:17.509',X'0C',NULL,'2027-01-02 15:45:33.668');
INSERT INTO "river_queue" VALUES('sessions','2027-01-02 15:45:17.614',X'0C',NULL,'2027-01-02 15:45:33.821');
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
INSERT INTO "sessions" VALUES('kbg4b3nhcc','maintainer/shop8',1,'propose','The total is wrong','builtin','scripted','thread maintainer/shop8#1','2027-01-02',1798904725195,1798904726525,'done','',0,2,1,937,20,0,0,0.0,0,'');
INSERT INTO "sessions" VALUES('ei663zd5zw','maintainer/shop8',1,'implement','The total is wrong','builtin','scripted','thread maintainer/shop8#1','2027-01-02',1798904740334,1798904747287,'done','',0,2,1,874,20,0,0,0.0,0,'');
CREATE TABLE spend (
    day    TEXT   PRIMARY KEY,
    tokens BIGINT NOT NULL DEFAULT 0,
    usd    DOUBLE PRECISION NOT NULL DEFAULT 0
);
INSERT INTO "spend" VALUES('2027-01-02',1851,0.0);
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
INSERT INTO "threads" VALUES('maintainer/shop8',1,'The total is wrong','http://127.0.0.1:34751/maintainer/shop8/issues/1',0,0,'approved','samovar','implementing the approved proposal',2,1798904737437,3,3,0,'','25561017fc98c39f3beffd3ae610a234','sessions',1798904737437,3,0,0,0,'');
INSERT INTO "threads" VALUES('maintainer/shop8',2,'','',0,0,'','','',0,0,2,0,1798904766197,'','','',0,0,0,0,0,'');
CREATE TABLE transcripts (
    session TEXT   NOT NULL,
    line    BIGINT NOT NULL,
    entry   TEXT   NOT NULL,
    PRIMARY KEY (session, line)
);
CREATE INDEX threads_look ON threads (look_at) WHERE look_at > 0;
CREATE INDEX threads_due ON threads (priority, due_since) WHERE due <> '';
CREATE INDEX threads_pulse ON threads (repo, number) WHERE pulse <> '';
CREATE INDEX sessions_day ON sessions (day, repo, number);
CREATE INDEX sessions_started ON sessions (started_at);
CREATE INDEX sessions_thread ON sessions (repo, number);
CREATE INDEX events_waiting ON events (happened_at) WHERE NOT handled;
CREATE INDEX backlog_runs_started ON backlog_runs (started_at);
CREATE INDEX mail_waiting ON mail (box, posted_at) WHERE NOT done;
CREATE INDEX mail_receipt ON mail (box, receipt);
CREATE INDEX mail_topic ON mail (box, topic);
CREATE INDEX river_notification_created_at_idx ON river_notification (created_at);
CREATE INDEX river_notification_topic_id_idx ON river_notification (topic, id);
CREATE INDEX river_job_kind ON river_job (kind);
CREATE INDEX river_job_state_and_finalized_at_index ON river_job (state, finalized_at) WHERE finalized_at IS NOT NULL;
CREATE INDEX river_job_prioritized_fetching_index ON river_job (state, queue, priority, scheduled_at, id);
CREATE UNIQUE INDEX river_job_unique_idx ON river_job (unique_key)
    WHERE unique_key IS NOT NULL
        AND unique_states IS NOT NULL
        AND CASE state
            WHEN 'available' THEN unique_states & (1 << 0)
            WHEN 'cancelled' THEN unique_states & (1 << 1)
            WHEN 'completed' THEN unique_states & (1 << 2)
            WHEN 'discarded' THEN unique_states & (1 << 3)
            WHEN 'pending'   THEN unique_states & (1 << 4)
            WHEN 'retryable' THEN unique_states & (1 << 5)
            WHEN 'running'   THEN unique_states & (1 << 6)
            WHEN 'scheduled' THEN unique_states & (1 << 7)
            ELSE 0
        END >= 1;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('goose_db_version',4);
INSERT INTO "sqlite_sequence" VALUES('river_job',3);
INSERT INTO "sqlite_sequence" VALUES('river_notification',3);
COMMIT;
