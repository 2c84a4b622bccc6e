-- The transparency log, the erasure journal, retention and key rotation.

-- One row, made when the store is first opened. `origin` names the log in its checkpoints.
CREATE TABLE log (
    id     TEXT PRIMARY KEY CHECK (id = 'log'),
    origin TEXT NOT NULL,
    size   BIGINT NOT NULL,
    root   BYTEA NOT NULL
);

-- Leaves that are committed but not yet in the tree. `id` sorts by time.
CREATE TABLE log_queue (
    id   TEXT PRIMARY KEY,
    leaf TEXT NOT NULL
);

-- `nodes` has the hash of each perfect subtree that ends at this leaf, from two leaves upwards.
CREATE TABLE log_leaves (
    place BIGINT PRIMARY KEY,
    leaf  TEXT NOT NULL,
    hash  BYTEA NOT NULL,
    nodes BYTEA NOT NULL
);
CREATE INDEX log_leaves_by_hash ON log_leaves (hash);

-- The lines of erasures.jsonl that this store has carried out. Nodes copy them in the order of `seq`.
CREATE TABLE journal (
    id   TEXT PRIMARY KEY,
    seq  BIGINT NOT NULL,
    line TEXT NOT NULL
);
CREATE INDEX journal_by_seq ON journal (seq);

-- A retired key's `encrypted_seed` is empty.
ALTER TABLE signing_keys ADD COLUMN retired_at BIGINT;

ALTER TABLE studies ADD COLUMN erase_at BIGINT;
ALTER TABLE deletions ADD COLUMN cause TEXT NOT NULL DEFAULT 'withdrawal';

-- How many of `total` were erased because the study's retention period had passed.
ALTER TABLE withdrawals ADD COLUMN outlived BIGINT NOT NULL DEFAULT 0;

-- A restore voids the permit that the run's events still show.
ALTER TABLE actions ADD COLUMN permit_void BIGINT NOT NULL DEFAULT 0;
