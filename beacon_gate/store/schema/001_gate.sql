-- Times are Unix seconds unless named *_ms. A column named encrypted_* is under the secrets key.
-- Every row about an actor cascades from `actors`, except challenges, which are found by thumbprint.

CREATE TABLE schema_versions (
    version BIGINT PRIMARY KEY
);

-- One row. A purge is due while `purged` is behind `erased`. `probes` gives readiness something to write.
CREATE TABLE gate (
    id     BIGINT PRIMARY KEY CHECK (id = 1),
    origin TEXT,
    erased BIGINT NOT NULL DEFAULT 0,
    purged BIGINT NOT NULL DEFAULT 0,
    probes BIGINT NOT NULL DEFAULT 0
);
INSERT INTO gate (id) VALUES (1);

CREATE TABLE signing_keys (
    thumbprint     TEXT PRIMARY KEY,
    public_key     BYTEA NOT NULL,
    encrypted_seed BYTEA NOT NULL,
    created_at     BIGINT NOT NULL
);

CREATE TABLE plans (
    digest TEXT PRIMARY KEY,
    salt   TEXT NOT NULL,
    plan   TEXT NOT NULL
);

CREATE TABLE studies (
    id          TEXT PRIMARY KEY,
    plan_digest TEXT NOT NULL REFERENCES plans,
    created_at  BIGINT NOT NULL
);

CREATE TABLE invitations (
    id          TEXT PRIMARY KEY,
    token_hash  BYTEA NOT NULL UNIQUE,
    key_binding BYTEA,
    study_id    TEXT NOT NULL REFERENCES studies,
    cohort      TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    expires_at  BIGINT NOT NULL,
    spent       BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE challenges (
    id            TEXT PRIMARY KEY,
    thumbprint    TEXT NOT NULL,
    public_key    BYTEA NOT NULL,
    invitation_id TEXT REFERENCES invitations,
    challenge     TEXT NOT NULL,
    expires_at    BIGINT NOT NULL,
    spent         BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX challenges_by_thumbprint ON challenges (thumbprint);
CREATE INDEX challenges_by_expiry ON challenges (expires_at);

CREATE TABLE actors (
    id            TEXT PRIMARY KEY,
    thumbprint    TEXT NOT NULL UNIQUE,
    public_key    BYTEA NOT NULL,
    invitation_id TEXT NOT NULL UNIQUE REFERENCES invitations,
    study_id      TEXT NOT NULL REFERENCES studies,
    cohort        TEXT NOT NULL,
    participant   TEXT NOT NULL,
    enrolled_at   BIGINT NOT NULL
);

CREATE TABLE sessions (
    token_hash BYTEA PRIMARY KEY,
    actor_id   TEXT NOT NULL REFERENCES actors ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_by_actor ON sessions (actor_id);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);

CREATE TABLE nonces (
    actor_id   TEXT NOT NULL REFERENCES actors ON DELETE CASCADE,
    nonce      BYTEA NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (actor_id, nonce)
);
CREATE INDEX nonces_by_expiry ON nonces (expires_at);

CREATE TABLE idempotency_records (
    actor_id        TEXT NOT NULL REFERENCES actors ON DELETE CASCADE,
    idempotency_key TEXT NOT NULL,
    request_hash    BYTEA NOT NULL,
    status          BIGINT NOT NULL,
    reply           BYTEA NOT NULL,
    expires_at      BIGINT NOT NULL,
    PRIMARY KEY (actor_id, idempotency_key)
);
CREATE INDEX idempotency_records_by_expiry ON idempotency_records (expires_at);

CREATE TABLE runs (
    id            TEXT PRIMARY KEY,
    actor_id      TEXT NOT NULL REFERENCES actors ON DELETE CASCADE,
    run_number    BIGINT NOT NULL,
    declared_mode TEXT NOT NULL,
    policy_id     TEXT NOT NULL,
    created_at    BIGINT NOT NULL,
    started_at_ms BIGINT,
    deadline_at   BIGINT,
    counter       BIGINT NOT NULL DEFAULT 0,
    correct       BIGINT,
    seal          TEXT,
    UNIQUE (actor_id, run_number)
);

-- `body` is exactly the bytes that were hashed.
CREATE TABLE run_events (
    chain_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq      BIGINT NOT NULL,
    body     TEXT NOT NULL,
    hash     TEXT NOT NULL,
    PRIMARY KEY (chain_id, seq)
);

CREATE TABLE actions (
    id                TEXT PRIMARY KEY,
    run_id            TEXT NOT NULL UNIQUE REFERENCES runs ON DELETE CASCADE,
    action            TEXT NOT NULL,
    permit_id         TEXT,
    permit_expires_at BIGINT,
    committed         BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE deletions (
    actor_hash TEXT PRIMARY KEY,
    receipt    TEXT NOT NULL
);

CREATE TABLE withdrawals (
    study_id TEXT NOT NULL REFERENCES studies,
    cohort   TEXT NOT NULL,
    total    BIGINT NOT NULL,
    PRIMARY KEY (study_id, cohort)
);
