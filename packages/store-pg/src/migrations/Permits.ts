import { millis } from "../Database.ts"
import { inIndexOrder } from "./Functions.ts"
import { rateFunctions } from "./Rates.ts"
import * as Tickets from "./Tickets.ts"

const now = millis("clock_timestamp")

/** As good as new, and so not worth a row. */
const isUnused = "_limit.holders + _limit.waiters = 0 AND _limit.look_at = 'Infinity'"

/** Keys, scopes and runs are JSON texts. Both tables turn over quickly, so a vacuum doesn't wait for a share of their rows. */
export const permits = `
CREATE TYPE swarm_need AS (
  key_hash bytea, key text, concurrency float8, gap float8, amount float8, allowance float8, span float8, tolerance float8
);

CREATE TYPE swarm_operation AS (
  tag text, id text, run text, scope text, scope_hash bytea, needs swarm_need[], token text, ttl float8,
  key_hash bytea, key text, tokens float8, is_unused boolean, is_urgent boolean, millis float8, at float8
);

CREATE TABLE swarm_tickets (
  id text COLLATE "C" PRIMARY KEY,
  serial bigint GENERATED ALWAYS AS IDENTITY,
  run text NOT NULL,
  scope text NOT NULL,
  scope_hash bytea NOT NULL,
  needs swarm_need[] NOT NULL,
  token text NOT NULL,
  ttl float8 NOT NULL,
  state text NOT NULL,
  line bytea,
  slot float8 NOT NULL,
  expires_at float8,
  offered_at float8 NOT NULL,
  is_told boolean NOT NULL,
  is_urgent boolean NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX swarm_tickets_line ON swarm_tickets (line, scope_hash, is_urgent DESC, serial) WHERE line IS NOT NULL;
CREATE INDEX swarm_tickets_expiry ON swarm_tickets (expires_at, serial) WHERE expires_at IS NOT NULL;

CREATE TABLE swarm_limits (
  key_hash bytea PRIMARY KEY,
  key text NOT NULL,
  holders integer NOT NULL,
  waiters integer NOT NULL,
  turn bytea NOT NULL,
  look_at float8 NOT NULL,
  requests_at float8 NOT NULL,
  tokens_at float8 NOT NULL,
  gap float8 NOT NULL,
  held_until float8 NOT NULL,
  easing float8 NOT NULL,
  resume_at float8 NOT NULL,
  spent jsonb NOT NULL
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX swarm_limits_look ON swarm_limits (look_at);

${rateFunctions}

-- Gives JSON, or null for a poll that finds nothing to do.
CREATE FUNCTION swarm_exchange(_operations jsonb) RETURNS text
${inIndexOrder} SET extra_float_digits = 1 AS $$
DECLARE
  _now float8 := ${now};
  _keys bytea[] := '{}'; _limits swarm_limits[] := '{}'; _changed integer[] := '{}';
  _woken text[] := '{}'; _standings jsonb[] := '{}';
  _operation swarm_operation; _standing jsonb; _ticket swarm_tickets; _need swarm_need; _needs swarm_need[];
  _limit swarm_limits; _key bytea; _at integer; _look_at float8; _is_lacking boolean; _is_late boolean;
BEGIN
  IF _operations = '[]' THEN
    IF (SELECT min(expires_at) FROM swarm_tickets WHERE expires_at IS NOT NULL) <= _now IS NOT TRUE
      AND (SELECT min(look_at) FROM swarm_limits) <= _now IS NOT TRUE THEN RETURN NULL; END IF;
  END IF;
  PERFORM pg_advisory_xact_lock(CAST(CAST(CAST('swarm_tickets' AS regclass) AS oid) AS integer), 0);
  _now := ${now};
  ${Tickets.sweep}
  ${Tickets.serveChanged}
  FOR _operation IN SELECT * FROM jsonb_populate_recordset(CAST(NULL AS swarm_operation), _operations) LOOP
    _standing := '{"_tag": "None"}';
    ${Tickets.find}
    IF _operation.tag = 'Take' THEN ${Tickets.take}
    ELSIF _operation.tag = 'HoldBack' THEN ${Tickets.holdBack}
    ELSIF _ticket.id IS NULL THEN NULL;
    ELSIF _operation.tag = 'Renew' THEN ${Tickets.renew}
    ELSIF _operation.tag = 'Release' THEN ${Tickets.release}
    ELSE ${Tickets.told}
    END IF;
    _standings := array_append(_standings, _standing);
    ${Tickets.serveChanged}
  END LOOP;
  FOREACH _limit IN ARRAY _limits LOOP
    IF ${isUnused} THEN
      DELETE FROM swarm_limits WHERE key_hash = _limit.key_hash;
    ELSIF NOT EXISTS (SELECT FROM swarm_limits l WHERE key_hash = _limit.key_hash AND l = _limit) THEN
      INSERT INTO swarm_limits VALUES (_limit.*) ON CONFLICT (key_hash) DO UPDATE SET
        holders = _limit.holders, waiters = _limit.waiters, turn = _limit.turn, look_at = _limit.look_at,
        requests_at = _limit.requests_at, tokens_at = _limit.tokens_at, held_until = _limit.held_until,
        gap = _limit.gap, easing = _limit.easing, resume_at = _limit.resume_at, spent = _limit.spent;
    END IF;
  END LOOP;
  RETURN jsonb_build_object('standings', _standings, 'offers', ARRAY(
    SELECT (SELECT jsonb_build_object('run', run, 'id', id, 'at', offered_at) FROM swarm_tickets WHERE id = woken)
    FROM unnest(_woken) woken
  ));
END $$;
`
