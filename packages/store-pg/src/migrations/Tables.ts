/** Version 1's tables. No index holds a column that an ordinary commit or a renewal changes, so those stay HOT. */
export const tables = `
CREATE TABLE swarm_version (version integer NOT NULL);
INSERT INTO swarm_version VALUES (0);

CREATE TABLE swarm_runs (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  sequence bigint NOT NULL,
  created_at bigint NOT NULL,
  updated_at bigint NOT NULL,
  finished_at bigint,
  wake_at bigint,
  ready_at bigint GENERATED ALWAYS AS (CASE has_requests WHEN 1 THEN 0 ELSE wake_at END) STORED,
  lease_expires_at bigint NOT NULL,
  claimable_at bigint NOT NULL DEFAULT 0,
  claims integer NOT NULL DEFAULT 0,
  attention integer NOT NULL,
  has_requests integer NOT NULL DEFAULT 0,
  archived integer NOT NULL DEFAULT 0,
  watched boolean NOT NULL DEFAULT false,
  key_hash bytea NOT NULL UNIQUE,
  scope_hash bytea NOT NULL,
  definition_hash bytea NOT NULL,
  signature_hash bytea NOT NULL,
  uid text COLLATE "C" NOT NULL,
  status text COLLATE "C" NOT NULL,
  lease_token text,
  scope text NOT NULL,
  run_id text NOT NULL,
  definition text NOT NULL,
  signature text NOT NULL,
  summary text NOT NULL
) WITH (fillfactor = 80);
CREATE INDEX swarm_runs_ready ON swarm_runs (signature_hash, ready_at) WHERE finished_at IS NULL;
CREATE INDEX swarm_runs_created ON swarm_runs (created_at, uid);
CREATE INDEX swarm_runs_scope ON swarm_runs (scope_hash, created_at, uid);
CREATE INDEX swarm_runs_definition ON swarm_runs (definition_hash, created_at, uid);
CREATE INDEX swarm_runs_status ON swarm_runs (status, created_at, uid);
CREATE INDEX swarm_runs_attention ON swarm_runs (created_at, uid) WHERE attention = 1;
CREATE INDEX swarm_runs_archived ON swarm_runs (created_at, uid) WHERE archived = 1;
CREATE INDEX swarm_runs_finished ON swarm_runs (finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX swarm_runs_scope_finished ON swarm_runs (scope_hash, finished_at) WHERE finished_at IS NOT NULL;

CREATE TABLE swarm_segments (
  run bigint NOT NULL,
  first_sequence bigint NOT NULL,
  last_sequence bigint NOT NULL,
  commit_token text,
  data text NOT NULL,
  bodies text NOT NULL,
  PRIMARY KEY (run, last_sequence)
);

CREATE TABLE swarm_requests (
  run bigint NOT NULL,
  position bigint GENERATED ALWAYS AS IDENTITY,
  id text COLLATE "C" NOT NULL,
  data text NOT NULL,
  PRIMARY KEY (run, id)
);

CREATE TABLE swarm_accounts (
  nano_usd bigint NOT NULL DEFAULT 0,
  tokens bigint NOT NULL DEFAULT 0,
  model_calls bigint NOT NULL DEFAULT 0,
  key_hash bytea PRIMARY KEY,
  warned_by text,
  key text NOT NULL
) WITH (fillfactor = 80);

CREATE TABLE swarm_charges (
  charged_at bigint NOT NULL,
  nano_usd bigint NOT NULL,
  tokens bigint NOT NULL,
  model_calls bigint NOT NULL,
  id text COLLATE "C" PRIMARY KEY,
  accounts bytea[] NOT NULL
);
CREATE INDEX swarm_charges_charged ON swarm_charges (charged_at);
`
