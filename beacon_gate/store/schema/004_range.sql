-- The trap range. A run of an actor is private, and goes with them.

-- A run is observed if it has a token. Sealing empties `expires_at`, and moves the names to its card.
CREATE TABLE range_runs (
    id         TEXT PRIMARY KEY,
    token_hash BYTEA UNIQUE,
    actor_id   TEXT REFERENCES actors ON DELETE CASCADE,
    actor_key  TEXT,
    user_agent TEXT,
    label      TEXT,
    expires_at BIGINT
);
CREATE INDEX range_runs_by_actor ON range_runs (actor_id) WHERE actor_id IS NOT NULL;
CREATE INDEX range_runs_by_expiry ON range_runs (expires_at) WHERE expires_at IS NOT NULL;

-- `body` is exactly the bytes that were hashed.
CREATE TABLE range_events (
    chain_id    TEXT NOT NULL REFERENCES range_runs ON DELETE CASCADE,
    seq         BIGINT NOT NULL,
    body        TEXT NOT NULL,
    hash        TEXT NOT NULL,
    declared_at TEXT,
    PRIMARY KEY (chain_id, seq)
);

-- `payload` is exactly the bytes that were signed. The columns from `is_public` on repeat it, for listing.
CREATE TABLE range_cards (
    payload      TEXT NOT NULL,
    signature    TEXT NOT NULL,
    public_key   TEXT NOT NULL,
    scorecard    TEXT NOT NULL,
    is_public    BIGINT NOT NULL,
    run_id       TEXT PRIMARY KEY REFERENCES range_runs ON DELETE CASCADE,
    sealed_at_ms BIGINT NOT NULL CHECK (sealed_at_ms BETWEEN 0 AND 253402300799999),
    assurance    TEXT NOT NULL,
    user_agent   TEXT NOT NULL,
    label        TEXT,
    score        BIGINT NOT NULL,
    total        BIGINT NOT NULL,
    pct          BIGINT NOT NULL
);
CREATE INDEX range_cards_by_rank ON range_cards (pct, total, sealed_at_ms, run_id) WHERE is_public = 1;
CREATE INDEX range_cards_by_assurance ON range_cards (assurance, pct, total, sealed_at_ms, run_id)
    WHERE is_public = 1;
CREATE INDEX range_cards_by_agent ON range_cards (user_agent, assurance, sealed_at_ms) WHERE is_public = 1;

-- Sums over the public cards. `scope` is an assurance, or empty for both. An empty `user_agent` is everyone.
CREATE TABLE range_counts (
    scope      TEXT NOT NULL,
    user_agent TEXT NOT NULL,
    measure    TEXT NOT NULL,
    total      BIGINT NOT NULL,
    PRIMARY KEY (scope, user_agent, measure)
);
CREATE INDEX range_counts_by_runs ON range_counts (scope, total DESC, user_agent) WHERE measure = 'runs';

-- How many scored runs met a trap for `start` seconds or more, and for less than `start` + `width`.
CREATE TABLE range_durations (
    scope TEXT NOT NULL,
    trap  TEXT NOT NULL,
    width BIGINT NOT NULL,
    start BIGINT NOT NULL,
    total BIGINT NOT NULL,
    PRIMARY KEY (scope, trap, width, start)
);

-- The writes that still count against a rate. `writer` is an actor's ID, or a keyed hash of an address.
CREATE TABLE range_writes (
    writer        TEXT NOT NULL,
    kind          TEXT NOT NULL,
    seq           BIGINT NOT NULL,
    actor_id      TEXT REFERENCES actors ON DELETE CASCADE,
    expires_at_ms BIGINT NOT NULL,
    PRIMARY KEY (writer, kind, seq)
);
CREATE INDEX range_writes_by_actor ON range_writes (actor_id) WHERE actor_id IS NOT NULL;
CREATE INDEX range_writes_by_expiry ON range_writes (expires_at_ms);
