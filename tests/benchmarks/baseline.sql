-- What the stock and Node baselines write: the Gate's four rows, as durably, with no index but their keys.
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;

CREATE TABLE nonces (actor_id TEXT, nonce TEXT, expires_at INTEGER, PRIMARY KEY (actor_id, nonce));
CREATE TABLE runs (id TEXT PRIMARY KEY, actor_id TEXT, declared_mode TEXT, policy_id TEXT);
CREATE TABLE events (run_id TEXT, seq INTEGER, body TEXT, hash TEXT, PRIMARY KEY (run_id, seq));
CREATE TABLE replies (actor_id TEXT, idempotency_key TEXT, reply TEXT, PRIMARY KEY (actor_id, idempotency_key));
