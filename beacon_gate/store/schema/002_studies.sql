-- Studies from a file, their people, and the researchers who run them from afar.

CREATE TABLE workspaces (
    id TEXT PRIMARY KEY
);
INSERT INTO workspaces (id) VALUES ('default');

CREATE TABLE api_keys (
    id           TEXT PRIMARY KEY,
    key_hash     BYTEA NOT NULL UNIQUE,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    name         TEXT NOT NULL,
    role         TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    revoked_at   BIGINT
);

-- The seed and the answer keys.
ALTER TABLE plans ADD COLUMN encrypted_secrets BYTEA;

-- `workspace_id` has no foreign key because SQLite cannot add one with a default.
-- `randomised` counts the places that block randomisation has given out.
ALTER TABLE studies ADD COLUMN workspace_id TEXT NOT NULL DEFAULT 'default';
ALTER TABLE studies ADD COLUMN status TEXT NOT NULL DEFAULT 'open';
ALTER TABLE studies ADD COLUMN randomised BIGINT NOT NULL DEFAULT 0;

CREATE TABLE label_keys (
    study_id      TEXT PRIMARY KEY REFERENCES studies,
    encrypted_key BYTEA NOT NULL
);

-- An invitation is one person's place in a study, and its token can be replaced. `cohort` is empty until
-- randomisation gives one. While `rebinding`, the token moves the place's actor to a new key.
ALTER TABLE invitations ADD COLUMN label_hash BYTEA;
ALTER TABLE invitations ADD COLUMN revoked BIGINT NOT NULL DEFAULT 0;
ALTER TABLE invitations ADD COLUMN rebinding BIGINT NOT NULL DEFAULT 0;
CREATE UNIQUE INDEX invitations_by_label ON invitations (study_id, label_hash);

ALTER TABLE actors ADD COLUMN revoked_at BIGINT;
CREATE INDEX actors_by_study ON actors (study_id);

CREATE TABLE exclusions (
    actor_id    TEXT PRIMARY KEY REFERENCES actors ON DELETE CASCADE,
    reason      TEXT NOT NULL,
    excluded_at BIGINT NOT NULL
);

-- How many of those who withdrew had been excluded, so that they stay out of the results without exclusions.
ALTER TABLE withdrawals ADD COLUMN excluded BIGINT NOT NULL DEFAULT 0;

CREATE TABLE consents (
    actor_id TEXT NOT NULL REFERENCES actors ON DELETE CASCADE,
    digest   TEXT NOT NULL,
    given_at BIGINT NOT NULL,
    PRIMARY KEY (actor_id, digest)
);

-- `plan_digest` is NULL in runs of format 1, which all had the one plan of `default`.
-- `withheld` is the JSON {salt, checks} behind the commitment in the seal.
ALTER TABLE runs ADD COLUMN plan_digest TEXT;
ALTER TABLE runs ADD COLUMN attested BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN withheld TEXT;
