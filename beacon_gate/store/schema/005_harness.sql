-- The harness as a service. Every row belongs to one workspace. An `id` sorts by the time of its making.

-- `key_id` and `address_hash` are NULL for what the operator or a worker did.
CREATE TABLE audit_events (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    at_ms        BIGINT NOT NULL,
    action       TEXT NOT NULL,
    subject      TEXT,
    key_id       TEXT,
    address_hash TEXT
);
CREATE INDEX audit_events_by_workspace ON audit_events (workspace_id, id);
CREATE INDEX api_keys_by_workspace ON api_keys (workspace_id, id);

-- `encrypted_config` is the whole registration. `shown` is the JSON of what may be returned of it.
CREATE TABLE agents (
    id               TEXT PRIMARY KEY,
    workspace_id     TEXT NOT NULL REFERENCES workspaces,
    external_id      TEXT,
    shown            TEXT NOT NULL,
    encrypted_config BYTEA NOT NULL,
    created_at_ms    BIGINT NOT NULL,
    UNIQUE (workspace_id, external_id)
);
CREATE INDEX agents_by_workspace ON agents (workspace_id, id);

-- The columns from `events` on are sums over the trace's events.
CREATE TABLE traces (
    id                TEXT PRIMARY KEY,
    workspace_id      TEXT NOT NULL REFERENCES workspaces,
    agent_id          TEXT NOT NULL REFERENCES agents,
    trace_id          TEXT NOT NULL,
    deployment        TEXT,
    version           TEXT,
    first_at_ms       BIGINT NOT NULL,
    last_at_ms        BIGINT NOT NULL,
    events            BIGINT NOT NULL,
    errors            BIGINT NOT NULL,
    failed_assertions BIGINT NOT NULL,
    timed             BIGINT NOT NULL,
    latency_ms        BIGINT NOT NULL,
    UNIQUE (trace_id, agent_id)
);
CREATE INDEX traces_by_workspace ON traces (workspace_id, id);
CREATE INDEX traces_by_agent ON traces (agent_id, id);

-- `payload` is redacted JSON, and is never returned. `passed` is an assertion's. `arrival` orders events of one time.
CREATE TABLE trace_events (
    agent_id   TEXT NOT NULL REFERENCES agents,
    trace_id   TEXT NOT NULL,
    event_id   TEXT NOT NULL,
    kind       TEXT NOT NULL,
    name       TEXT,
    status     TEXT NOT NULL,
    passed     BIGINT,
    latency_ms BIGINT,
    at_ms      BIGINT NOT NULL,
    payload    TEXT NOT NULL,
    arrival    BIGINT NOT NULL,
    PRIMARY KEY (agent_id, trace_id, event_id)
);

-- Sums over an agent's traces.
CREATE TABLE agent_signals (
    agent_id          TEXT PRIMARY KEY REFERENCES agents,
    last_at_ms        BIGINT NOT NULL,
    traces            BIGINT NOT NULL,
    events            BIGINT NOT NULL,
    errors            BIGINT NOT NULL,
    failed_assertions BIGINT NOT NULL,
    timed             BIGINT NOT NULL,
    latency_ms        BIGINT NOT NULL
);

-- `items` is exactly the bytes of the checksum.
CREATE TABLE datasets (
    id            TEXT PRIMARY KEY,
    workspace_id  TEXT NOT NULL REFERENCES workspaces,
    name          TEXT NOT NULL,
    version       TEXT NOT NULL,
    checksum      TEXT NOT NULL,
    item_count    BIGINT NOT NULL,
    created_at_ms BIGINT NOT NULL,
    items         TEXT NOT NULL,
    UNIQUE (workspace_id, name, version)
);
CREATE INDEX datasets_by_workspace ON datasets (workspace_id, id);

-- Here and in `cases`, `digest` is of all that a row was made from, so that making it twice gives one.
CREATE TABLE suites (
    id            TEXT PRIMARY KEY,
    workspace_id  TEXT NOT NULL REFERENCES workspaces,
    digest        TEXT NOT NULL UNIQUE,
    name          TEXT NOT NULL,
    dataset_id    TEXT NOT NULL REFERENCES datasets,
    agent_id      TEXT REFERENCES agents,
    case_count    BIGINT NOT NULL,
    created_at_ms BIGINT NOT NULL
);
CREATE INDEX suites_by_workspace ON suites (workspace_id, id);

CREATE TABLE cases (
    id            TEXT PRIMARY KEY,
    workspace_id  TEXT NOT NULL REFERENCES workspaces,
    digest        TEXT NOT NULL UNIQUE,
    name          TEXT NOT NULL,
    agent_id      TEXT REFERENCES agents,
    suite_id      TEXT REFERENCES suites,
    trace_id      TEXT,
    evaluator     TEXT NOT NULL,
    last_verdict  TEXT,
    created_at_ms BIGINT NOT NULL,
    item          TEXT NOT NULL
);
CREATE INDEX cases_by_workspace ON cases (workspace_id, id);
CREATE INDEX cases_by_agent ON cases (agent_id, id);
CREATE INDEX cases_by_suite ON cases (suite_id, id);

-- `encrypted_token` is NULL for Codex, whose tokens the Gate never sees.
CREATE TABLE subscriptions (
    id              TEXT PRIMARY KEY,
    workspace_id    TEXT NOT NULL REFERENCES workspaces,
    provider        TEXT NOT NULL,
    account         TEXT NOT NULL,
    model           TEXT,
    requests        BIGINT NOT NULL DEFAULT 0,
    input_tokens    BIGINT NOT NULL DEFAULT 0,
    output_tokens   BIGINT NOT NULL DEFAULT 0,
    created_at_ms   BIGINT NOT NULL,
    encrypted_token BYTEA,
    UNIQUE (workspace_id, provider, account)
);

-- Here and in `audit_events`, `key_id` is an API key's, or 'dashboard'.
CREATE TABLE oauth_states (
    state_hash   BYTEA PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    key_id       TEXT NOT NULL,
    model        TEXT,
    expires_at   BIGINT NOT NULL
);

-- `delivery` names the job to DBOS, and rises when it is handed on. `lease` rises with each start, and only
-- the holder of the latest may write.
CREATE TABLE jobs (
    id              TEXT PRIMARY KEY,
    workspace_id    TEXT NOT NULL REFERENCES workspaces,
    kind            TEXT NOT NULL,
    status          TEXT NOT NULL DEFAULT 'queued',
    delivery        BIGINT NOT NULL DEFAULT 0,
    lease           BIGINT NOT NULL DEFAULT 0,
    failures        BIGINT NOT NULL DEFAULT 0,
    worker          TEXT,
    error           TEXT,
    done            BIGINT NOT NULL DEFAULT 0,
    total           BIGINT NOT NULL,
    subscription_id TEXT,
    created_at_ms   BIGINT NOT NULL,
    finished_at_ms  BIGINT
);
CREATE INDEX jobs_by_status ON jobs (workspace_id, kind, status);
CREATE INDEX jobs_unfinished ON jobs (id) WHERE finished_at_ms IS NULL;

-- What a start needs, until the job ends. It can be large, and SQLite writes a row whole, so it is apart.
CREATE TABLE job_states (
    id              TEXT PRIMARY KEY REFERENCES jobs,
    encrypted_state BYTEA NOT NULL
);

-- What a job has finished so far, as JSON: a run's attempts, or a gate's cases. Its report replaces them.
CREATE TABLE job_parts (
    job_id TEXT NOT NULL REFERENCES jobs,
    name   TEXT NOT NULL,
    part   TEXT NOT NULL,
    PRIMARY KEY (job_id, name)
);

CREATE TABLE job_reports (
    job_id TEXT PRIMARY KEY REFERENCES jobs,
    report TEXT NOT NULL
);

CREATE TABLE workers (
    name    TEXT PRIMARY KEY,
    seen_at BIGINT NOT NULL
);

-- Here and in `gate_runs`, `summary` is the JSON of the report's headline, once there is one.
CREATE TABLE eval_runs (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    job_id       TEXT NOT NULL UNIQUE REFERENCES jobs,
    agent_id     TEXT NOT NULL REFERENCES agents,
    suite        TEXT NOT NULL,
    options      TEXT NOT NULL,
    usage        TEXT NOT NULL,
    summary      TEXT
);
CREATE INDEX eval_runs_by_workspace ON eval_runs (workspace_id, id);
CREATE INDEX eval_runs_by_agent ON eval_runs (agent_id, id);

-- A replay is a gate of one case that has no `branch`, and so no place in any history.
CREATE TABLE gate_runs (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    job_id       TEXT NOT NULL UNIQUE REFERENCES jobs,
    branch       TEXT,
    version      TEXT,
    suite_id     TEXT REFERENCES suites,
    cases_digest TEXT NOT NULL,
    baseline_id  TEXT,
    summary      TEXT
);
CREATE INDEX gate_runs_by_workspace ON gate_runs (workspace_id, id) WHERE branch IS NOT NULL;
CREATE INDEX gate_runs_by_cases ON gate_runs (cases_digest, branch, id);
