import { millis } from "../Database.ts"
import { commitParameters, createParameters, settings } from "./Functions.ts"

const now = millis("clock_timestamp")

const isFinished = (status: string) => `${status} NOT IN ('running', 'suspended')`

/** Ends a function that stored something, given the run's row as it then is. */
const notifyIfDue = `IF _run.lease_expires_at <= ${now} AND _run.ready_at <= ${now} + 1000 THEN
    PERFORM pg_notify('effect_swarm', 'due:' || current_schema());
    RETURN 'due';
  END IF;
  RETURN 'stored';`

/**
 * Version 2's writes to a run. Version 1's stay, for its workers. Each gives 'stored', or 'due' if it also sent that
 * notice, and null if there is no such run.
 */
export const functions2 = `
-- Gives 'refused' if another run has the id.
CREATE FUNCTION swarm_create_v2(${createParameters}, _is_schedule smallint, _labels text, _label_hashes bytea[])
RETURNS text ${settings} AS $$
DECLARE _run record;
BEGIN
  LOOP
    INSERT INTO swarm_runs (
      key_hash, uid, scope, scope_hash, run_id, definition, definition_hash, signature, signature_hash, is_schedule, labels,
      created_at, status, updated_at, wake_at, attention, summary, finished_at, sequence, lease_token, lease_expires_at
    ) VALUES (
      _key, _uid, _scope, _scope_hash, _run_id, _definition, _definition_hash, _signature, _signature_hash, _is_schedule,
      _labels, _created_at, _status, _updated_at, _wake_at, _attention, _summary, _finished_at,
      _lasts[cardinality(_lasts)], _token, coalesce(${now} + _ttl, 0)
    ) ON CONFLICT (key_hash) DO NOTHING RETURNING id, ready_at, lease_expires_at INTO _run;
    EXIT WHEN FOUND;
    DECLARE _stored text := (SELECT uid FROM swarm_runs WHERE key_hash = _key);
    BEGIN
      -- Otherwise a prune has just freed the id.
      IF _stored IS NOT NULL THEN RETURN CASE _stored WHEN _uid THEN 'stored' ELSE 'refused' END; END IF;
    END;
  END LOOP;
  INSERT INTO swarm_segments (run, first_sequence, last_sequence, data, bodies)
  SELECT _run.id, s.* FROM unnest(_firsts, _lasts, _data, _bodies) s;
  IF _labels IS NOT NULL THEN
    INSERT INTO swarm_labels (run, created_at, hash, uid) SELECT _run.id, _created_at, unnest(_label_hashes), _uid;
  END IF;
  IF _token IS NOT NULL THEN RETURN 'stored'; END IF;
  ${notifyIfDue}
END $$;

-- For a commit that replaces the signature, or that releases or finishes a run without settling it. Gives 'refused' if
-- the lease is lost.
CREATE FUNCTION swarm_commit_v2(${commitParameters}, _signature text, _signature_hash bytea)
RETURNS text ${settings} AS $$
DECLARE _stored boolean; _run record;
BEGIN
  -- This has the commit's own condition, so one that is refused or repeated leaves the signature alone.
  IF _signature IS NOT NULL THEN
    UPDATE swarm_runs SET signature = _signature, signature_hash = _signature_hash
    WHERE key_hash = _key AND uid = _uid AND lease_token = _token AND sequence = _after;
  END IF;
  _stored := swarm_commit(
    _key, _uid, _token, _after, _status, _updated_at, _wake_at, _attention, _summary, _finished_at,
    _firsts, _lasts, _data, _bodies, _consumed, _progress, _release
  );
  IF _stored IS NOT TRUE THEN RETURN CASE WHEN NOT _stored THEN 'refused' END; END IF;
  IF ${isFinished("_status")} THEN
    WITH emptied AS (UPDATE swarm_runs SET has_requests = 0 WHERE key_hash = _key AND uid = _uid AND has_requests = 1 RETURNING id)
    DELETE FROM swarm_requests WHERE run = (SELECT id FROM emptied);
  END IF;
  IF NOT _release THEN RETURN 'stored'; END IF;
  SELECT ready_at, lease_expires_at INTO _run FROM swarm_runs WHERE key_hash = _key;
  ${notifyIfDue}
END $$;

-- Gives the run's status if that is finished.
CREATE FUNCTION swarm_send_v2(_key bytea, _uid text, _request text, _data text, _length integer)
RETURNS text ${settings} AS $$
DECLARE _run swarm_runs;
BEGIN
  SELECT * INTO _run FROM swarm_runs WHERE key_hash = _key AND uid = _uid FOR NO KEY UPDATE;
  IF NOT FOUND OR ${isFinished("_run.status")} THEN RETURN _run.status; END IF;
  INSERT INTO swarm_requests (run, id, data, length) VALUES (_run.id, _request, _data, _length) ON CONFLICT DO NOTHING;
  IF _run.has_requests = 0 THEN UPDATE swarm_runs SET has_requests = 1 WHERE id = _run.id RETURNING * INTO _run; END IF;
  PERFORM pg_notify('effect_swarm', 'request:' || _uid);
  ${notifyIfDue}
END $$;
`
