import { millis } from "../Database.ts"

const now = millis("clock_timestamp")

// A function keeps its plans, and one made while a table was small would go on scanning it as it grows.
export const settings = "LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off"

/** For a function that reads the front of an index, whatever the statistics say. Its statements are planned only once. */
export const inIndexOrder = `${settings} SET enable_sort = off SET enable_incremental_sort = off
  SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan`

const head = "_status text, _updated_at bigint, _wake_at bigint, _attention integer, _summary text, _finished_at bigint"

const segments = "_firsts bigint[], _lasts bigint[], _data text[], _bodies text[]"

export const createParameters = `_key bytea, _uid text, _scope text, _scope_hash bytea, _run_id text, _definition text, _definition_hash bytea,
  _signature text, _signature_hash bytea, _created_at bigint, ${head}, ${segments}, _token text, _ttl float8`

export const commitParameters = `_key bytea, _uid text, _token text, _after bigint, ${head}, ${segments},
  _consumed text[], _progress boolean, _release boolean`

const amount = "_nano_usd bigint, _tokens bigint, _model_calls bigint"

/**
 * Version 1's functions. Each locks a row and then reads what the lock's last holder wrote, which one statement can't,
 * and so does in one round trip what would take a transaction.
 */
export const functions = `
CREATE FUNCTION swarm_create(
  ${createParameters}
) RETURNS boolean ${settings} AS $$
DECLARE _id bigint; _stored text;
BEGIN
  LOOP
    INSERT INTO swarm_runs (
      key_hash, uid, scope, scope_hash, run_id, definition, definition_hash, signature, signature_hash, created_at,
      status, updated_at, wake_at, attention, summary, finished_at, sequence, lease_token, lease_expires_at
    ) VALUES (
      _key, _uid, _scope, _scope_hash, _run_id, _definition, _definition_hash, _signature, _signature_hash, _created_at,
      _status, _updated_at, _wake_at, _attention, _summary, _finished_at, _lasts[cardinality(_lasts)], _token,
      coalesce(${now} + _ttl, 0)
    ) ON CONFLICT (key_hash) DO NOTHING RETURNING id INTO _id;
    EXIT WHEN FOUND;
    SELECT uid INTO _stored FROM swarm_runs WHERE key_hash = _key;
    -- Otherwise a prune has just freed the id.
    IF FOUND THEN RETURN _stored = _uid; END IF;
  END LOOP;
  INSERT INTO swarm_segments (run, first_sequence, last_sequence, data, bodies)
  SELECT _id, s.* FROM unnest(_firsts, _lasts, _data, _bodies) s;
  RETURN true;
END $$;

-- Gives true if the commit is stored, false if the lease is lost, and null if there is no such run.
CREATE FUNCTION swarm_commit(
  ${commitParameters}
) RETURNS boolean ${settings} AS $$
DECLARE _id bigint; _watched boolean; _has_requests integer;
BEGIN
  UPDATE swarm_runs SET
    sequence = coalesce(_lasts[cardinality(_lasts)], _after), status = _status, updated_at = _updated_at,
    wake_at = _wake_at, attention = _attention, summary = _summary, finished_at = _finished_at,
    claims = CASE WHEN _progress THEN 0 ELSE claims END,
    claimable_at = CASE WHEN _progress THEN 0 ELSE claimable_at END,
    lease_token = CASE WHEN _release THEN NULL ELSE lease_token END,
    lease_expires_at = CASE WHEN _release THEN 0 ELSE lease_expires_at END
  WHERE key_hash = _key AND uid = _uid AND lease_token = _token AND sequence = _after
  RETURNING id, watched, has_requests INTO _id, _watched, _has_requests;
  IF NOT FOUND THEN
    RETURN (
      SELECT coalesce((
        SELECT first_sequence = _after + 1 AND commit_token = _token FROM swarm_segments
        WHERE run = r.id AND last_sequence > _after ORDER BY last_sequence LIMIT 1
      ), false) FROM swarm_runs r WHERE key_hash = _key AND uid = _uid
    );
  END IF;
  INSERT INTO swarm_segments (run, commit_token, first_sequence, last_sequence, data, bodies)
  SELECT _id, CASE WHEN s.first = _after + 1 THEN _token END, s.*
  FROM unnest(_firsts, _lasts, _data, _bodies) s (first, last, data, bodies);
  IF _has_requests = 1 THEN
    DELETE FROM swarm_requests WHERE run = _id AND (_finished_at IS NOT NULL OR id = ANY (_consumed));
    UPDATE swarm_runs SET has_requests = 0 WHERE id = _id AND NOT EXISTS (SELECT FROM swarm_requests WHERE run = _id);
  END IF;
  -- Transactions that notify commit one at a time across the server, so only watched runs do.
  IF _watched THEN PERFORM pg_notify('effect_swarm', 'commit:' || _uid); END IF;
  RETURN true;
END $$;

-- Gives the run's row, whether or not the lease was granted.
CREATE FUNCTION swarm_acquire(_key bytea, _uid text, _token text, _ttl float8)
RETURNS SETOF swarm_runs ${settings} AS $$
DECLARE _run swarm_runs;
BEGIN
  SELECT * INTO _run FROM swarm_runs WHERE key_hash = _key AND uid = _uid FOR NO KEY UPDATE;
  IF NOT FOUND THEN RETURN; END IF;
  IF _run.finished_at IS NULL AND (_run.lease_token = _token OR _run.lease_expires_at <= ${now}) THEN
    UPDATE swarm_runs SET lease_token = _token, lease_expires_at = ${now} + _ttl WHERE id = _run.id
    RETURNING * INTO _run;
  END IF;
  RETURN NEXT _run;
END $$;

-- Gives the run's status, or null if there is no such run.
CREATE FUNCTION swarm_send(_key bytea, _uid text, _request text, _data text) RETURNS text ${settings} AS $$
DECLARE _run swarm_runs;
BEGIN
  SELECT * INTO _run FROM swarm_runs WHERE key_hash = _key AND uid = _uid FOR NO KEY UPDATE;
  IF FOUND AND _run.finished_at IS NULL THEN
    INSERT INTO swarm_requests (run, id, data) VALUES (_run.id, _request, _data) ON CONFLICT DO NOTHING;
    UPDATE swarm_runs SET has_requests = 1 WHERE id = _run.id AND has_requests = 0;
    PERFORM pg_notify('effect_swarm', 'request:' || _uid);
  END IF;
  RETURN _run.status;
END $$;

-- Gives no row if the charge is accepted, or else the first account without room. Accounts are locked in key order.
CREATE FUNCTION swarm_charge(
  _id text, ${amount}, _accounts bytea[], _keys text[],
  _max_nano_usd float8[], _max_tokens float8[], _max_model_calls float8[], _retention bigint
) RETURNS TABLE (place bigint, nano_usd bigint, tokens bigint, model_calls bigint) ${settings} AS $$
#variable_conflict use_column
DECLARE _now bigint := ${now};
BEGIN
  INSERT INTO swarm_charges (id, accounts, charged_at, nano_usd, tokens, model_calls)
  VALUES (_id, _accounts, _now, _nano_usd, _tokens, _model_calls) ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN RETURN; END IF;
  -- This locks the rows that exist, without writing them.
  INSERT INTO swarm_accounts (key_hash, key) SELECT * FROM unnest(_accounts, _keys) ORDER BY 1
  ON CONFLICT (key_hash) DO UPDATE SET key = excluded.key WHERE false;
  RETURN QUERY
    SELECT l.place - 1, a.nano_usd, a.tokens, a.model_calls
    FROM unnest(_accounts, _max_nano_usd, _max_tokens, _max_model_calls)
      WITH ORDINALITY l (key_hash, nano_usd, tokens, model_calls, place)
    JOIN swarm_accounts a ON a.key_hash = l.key_hash AND a.key_hash = ANY (_accounts)
    WHERE (_nano_usd > 0 AND a.nano_usd + _nano_usd > l.nano_usd) OR (_tokens > 0 AND a.tokens + _tokens > l.tokens)
      OR (_model_calls > 0 AND a.model_calls + _model_calls > l.model_calls)
    ORDER BY l.place LIMIT 1;
  IF FOUND THEN
    DELETE FROM swarm_charges WHERE id = _id;
    RETURN;
  END IF;
  UPDATE swarm_accounts
  SET nano_usd = nano_usd + _nano_usd, tokens = tokens + _tokens, model_calls = model_calls + _model_calls
  WHERE key_hash = ANY (_accounts);
  -- Each charge forgets more old ones than it adds, so nothing else has to sweep.
  DELETE FROM swarm_charges WHERE id = ANY (ARRAY(
    SELECT id FROM swarm_charges WHERE charged_at < _now - _retention ORDER BY charged_at LIMIT 4 FOR UPDATE SKIP LOCKED
  ));
END $$;

CREATE FUNCTION swarm_correct(_id text, ${amount}) RETURNS void ${settings} AS $$
DECLARE _old swarm_charges;
BEGIN
  SELECT * INTO _old FROM swarm_charges WHERE id = _id FOR NO KEY UPDATE;
  IF NOT FOUND THEN RETURN; END IF;
  PERFORM FROM swarm_accounts WHERE key_hash = ANY (_old.accounts) ORDER BY key_hash FOR NO KEY UPDATE;
  UPDATE swarm_accounts SET nano_usd = nano_usd - _old.nano_usd + _nano_usd, tokens = tokens - _old.tokens + _tokens,
    model_calls = model_calls - _old.model_calls + _model_calls
  WHERE key_hash = ANY (_old.accounts);
  UPDATE swarm_charges SET nano_usd = _nano_usd, tokens = _tokens, model_calls = _model_calls WHERE id = _id;
END $$;
`
