import { SwarmStore } from "@effect-swarm/core"
import { millis } from "../Database.ts"
import { isAdmitted, isDue, lineIf, lines, notify } from "./Due.ts"
import { inIndexOrder } from "./Functions.ts"

/** The most runs of a signature that one claim lines up, and the most changed queues that it looks at. */
const most = { runs: 1000, queues: 100 }

const isLinedUp = "finished_at IS NULL AND line IS NOT NULL"

const isComing = `finished_at IS NULL AND line IS NULL AND ready_at IS NOT NULL AND ${isAdmitted}`

const comesAt = "greatest(ready_at, CASE WHEN lease_token IS NULL THEN delayed_until ELSE look_at END)"

const inScopeOrder = "priority DESC, ready_at, id"

/** Version 1 can end a `claimDelay` without a trace in these columns, so a long one is looked at again each minute. */
const delayEnd = "least(claimable_at, _now + 60000)"

const place = `line = ${lineIf(isDue("_now"))},
  look_at = CASE WHEN lease_expires_at > _now THEN lease_expires_at ELSE ${delayEnd} END,
  delayed_until = CASE WHEN lease_token IS NULL THEN ${delayEnd} END`

/**
 * A due run stands in a `line`, by scope. Any other can't be due before its `look_at` if it has a lease, or else its
 * `delayed_until`. Renewals leave these behind, so they and ordinary commits change no index. All three are hints: a claim
 * checks each run, and puts it in its right place.
 */
export const claims = `
CREATE INDEX swarm_runs_line ON swarm_runs (signature_hash, line, scope_hash, ${inScopeOrder}) WHERE ${isLinedUp};
CREATE INDEX swarm_runs_coming ON swarm_runs (signature_hash, (${comesAt})) WHERE ${isComing};

-- Leases runs from these lines, going round the scopes. It waits for no lock.
CREATE FUNCTION swarm_take_turns(
  _signatures bytea[], _lines integer[], _token text, _ttl float8, _limit bigint, _after bytea, _per_scope float8,
  _scopes bytea[], _placed bigint[], _now bigint
) RETURNS SETOF swarm_runs ${inIndexOrder} AS $$
DECLARE
  _first record; _next record; _run swarm_runs;
  _scope bytea; _last bytea; _at integer; _room bigint; _idle_rounds integer := 0; _is_found boolean;
BEGIN
  WHILE _limit > 0 AND _idle_rounds < 2 LOOP
    _scope := NULL;
    _is_found := false;
    FOR _first IN
      SELECT f.*, count(*) OVER () AS rivals FROM unnest(_signatures) s, unnest(_lines) l, LATERAL (
        SELECT signature_hash, line, scope_hash, priority, ready_at, id FROM swarm_runs
        WHERE ${isLinedUp} AND signature_hash = s AND line = l AND scope_hash > _after
        ORDER BY scope_hash, ${inScopeOrder} LIMIT 1
      ) f ORDER BY scope_hash, ${inScopeOrder}
    LOOP
      EXIT WHEN _is_found OR _first.scope_hash <> _scope;
      _scope := _first.scope_hash;
      _at := coalesce(array_position(_scopes, _scope), cardinality(_scopes) + 1);
      -- A scope that follows itself is the only one, and needs no turns.
      _room := least(
        CASE WHEN _scope = _last AND _first.rivals = 1 THEN _limit ELSE 1 END, _per_scope - coalesce(_placed[_at], 0)
      );
      EXIT WHEN _room <= 0;
      FOR _next IN
        SELECT id, line = ${lineIf(isDue("_now"))} AS is_due FROM swarm_runs
        WHERE ${isLinedUp} AND signature_hash = _first.signature_hash AND line = _first.line AND scope_hash = _scope
        ORDER BY ${inScopeOrder} LIMIT _room FOR NO KEY UPDATE SKIP LOCKED
      LOOP
        _is_found := true;
        _idle_rounds := 0;
        IF _next.is_due IS NOT TRUE THEN
          UPDATE swarm_runs SET ${place} WHERE id = _next.id;
          CONTINUE;
        END IF;
        UPDATE swarm_runs SET lease_token = _token, lease_expires_at = _now + _ttl, look_at = _now + _ttl, line = NULL,
          claims = claims + 1,
          claimable_at = _now + least(_ttl * 2 ^ least(claims, 30), ${SwarmStore.claimDelay(Infinity, 0)})
        WHERE id = _next.id RETURNING * INTO _run;
        RETURN NEXT _run;
        _limit := _limit - 1;
        _scopes[_at] := _scope;
        _placed[_at] := coalesce(_placed[_at], 0) + 1;
        _after := _scope;
        _last := _scope;
      END LOOP;
    END LOOP;
    IF _scope IS NULL THEN _idle_rounds := _idle_rounds + CASE _after WHEN '' THEN 2 ELSE 1 END; END IF;
    -- A scope keeps its turn if it only had runs that were out of place.
    IF NOT _is_found THEN _after := coalesce(_scope, ''); END IF;
  END LOOP;
END $$;

CREATE FUNCTION swarm_claim(
  _signatures bytea[], _token text, _ttl float8, _limit bigint, _after bytea, _per_scope float8,
  _scopes bytea[], _placed bigint[], _suspects text
) RETURNS SETOF swarm_runs ${inIndexOrder} AS $$
DECLARE _now bigint; _ids bigint[]; _lined_up bigint;
BEGIN
  PERFORM swarm_advance_queue(queue_hash, false) FROM (
    SELECT DISTINCT queue_hash FROM (SELECT queue_hash FROM swarm_queue_changes ORDER BY id LIMIT ${most.queues}) oldest
  ) changed;
  _now := ${millis("clock_timestamp")};
  _ids := ARRAY(
    SELECT id FROM unnest(_signatures) s, LATERAL (
      SELECT id FROM swarm_runs WHERE ${isComing} AND signature_hash = s AND ${comesAt} <= _now
      ORDER BY ${comesAt} LIMIT ${most.runs} FOR NO KEY UPDATE SKIP LOCKED
    ) come
  );
  IF _ids <> '{}' THEN
    WITH placed AS (UPDATE swarm_runs SET ${place} WHERE id = ANY (_ids) RETURNING line)
    SELECT count(line) INTO _lined_up FROM placed;
    -- Other claims pass over these runs until this one commits.
    IF _lined_up > _limit OR cardinality(_ids) >= ${most.runs} THEN ${notify}; END IF;
  END IF;
  IF _suspects = 'alone' THEN
    RETURN QUERY SELECT * FROM swarm_take_turns(
      _signatures, '{${lines.suspects}}', _token, _ttl, least(_limit, 1), _after, _per_scope, _scopes, _placed, _now
    );
    IF FOUND THEN RETURN; END IF;
  END IF;
  RETURN QUERY SELECT * FROM swarm_take_turns(
    _signatures, CASE WHEN _suspects IS NULL THEN ARRAY[${lines.ordinary}, ${lines.suspects}] ELSE ARRAY[${lines.ordinary}] END,
    _token, _ttl, _limit, _after, _per_scope, _scopes, _placed, _now
  );
END $$;
`
