import { millis } from "../Database.ts"
import { isDueSoon, isFree, isUnfinished, lineIf, notify } from "./Due.ts"
import { inIndexOrder, settings } from "./Functions.ts"

export const isQueued = `queue_hash IS NOT NULL AND ${isUnfinished()}`

const lock = "CAST(CAST(CAST('swarm_runs' AS regclass) AS oid) AS integer), hashtext(encode(_queue, 'hex'))"

/**
 * Runs are admitted under their queue's lock. No write to a run waits for that, and an application's transaction never
 * takes it. Each leaves a row in `swarm_queue_changes` instead, which the next claim sees to.
 */
export const queues = `
CREATE INDEX swarm_runs_queue ON swarm_runs (queue_hash, awaits_turn, id) WHERE ${isQueued};

CREATE TABLE swarm_queue_changes (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, queue_hash bytea NOT NULL);
CREATE INDEX swarm_queue_changes_queue ON swarm_queue_changes (queue_hash);

-- The waiting runs that the queue has room for, in order.
CREATE FUNCTION swarm_next_in_queue(_queue bytea) RETURNS SETOF bigint STABLE ${inIndexOrder} AS $$
DECLARE _run record; _admitted bigint;
BEGIN
  FOR _run IN
    SELECT id, queue_concurrency FROM swarm_runs WHERE ${isQueued} AND queue_hash = _queue AND awaits_turn = 1 ORDER BY id
  LOOP
    IF _admitted IS NULL THEN
      SELECT count(*) INTO _admitted FROM swarm_runs WHERE ${isQueued} AND queue_hash = _queue AND awaits_turn = 0;
    END IF;
    EXIT WHEN _admitted >= _run.queue_concurrency;
    _admitted := _admitted + 1;
    RETURN NEXT _run.id;
  END LOOP;
END $$;

-- Admits those runs. Gives 'stored', or 'due' if it also sent that notice, or 'deferred' if a lock was in its way.
CREATE FUNCTION swarm_advance_queue(_queue bytea, _waits boolean) RETURNS text ${inIndexOrder} AS $$
DECLARE _id bigint; _is_due boolean; _outcome text := 'stored'; _now bigint;
BEGIN
  IF _waits THEN
    PERFORM pg_advisory_xact_lock(${lock});
  ELSIF NOT pg_try_advisory_xact_lock(${lock}) THEN
    RETURN 'deferred';
  END IF;
  -- This comes first, so that the runs are read with every change that it removes.
  DELETE FROM swarm_queue_changes WHERE queue_hash = _queue;
  _now := ${millis("clock_timestamp")};
  FOR _id IN SELECT swarm_next_in_queue(_queue) LOOP
    IF _waits THEN PERFORM FROM swarm_runs WHERE id = _id FOR NO KEY UPDATE; END IF;
    UPDATE swarm_runs SET awaits_turn = 0, admitted_at = _now, line = ${lineIf(`ready_at <= _now AND ${isFree("_now")}`)}
    WHERE id = (SELECT id FROM swarm_runs WHERE id = _id AND awaits_turn = 1 FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING lease_expires_at <= _now AND ${isDueSoon("_now")} INTO _is_due;
    IF NOT FOUND THEN
      INSERT INTO swarm_queue_changes (queue_hash) VALUES (_queue);
      RETURN 'deferred';
    END IF;
    IF _is_due THEN
      ${notify};
      _outcome := 'due';
    END IF;
  END LOOP;
  RETURN _outcome;
END $$;

-- Follows a run's joining or leaving its queue, with the same outcomes.
CREATE FUNCTION swarm_change_queue(_queue bytea, _is_joined boolean) RETURNS text ${settings} AS $$
DECLARE _outcome text := CASE WHEN _is_joined THEN 'deferred' ELSE swarm_advance_queue(_queue, false) END;
BEGIN
  IF _outcome = 'deferred' THEN
    INSERT INTO swarm_queue_changes (queue_hash) VALUES (_queue);
    ${notify};
  END IF;
  RETURN _outcome;
END $$;

-- Makes up for what was deferred in a run's queue, unless the locks stay taken.
CREATE FUNCTION swarm_catch_up_queue(_key bytea) RETURNS text ${inIndexOrder} AS $$
BEGIN
  RETURN (
    SELECT swarm_advance_queue(queue_hash, true) FROM swarm_runs r
    WHERE key_hash = _key AND EXISTS (SELECT FROM swarm_queue_changes WHERE queue_hash = r.queue_hash)
  );
EXCEPTION WHEN lock_not_available THEN
  RETURN 'deferred';
END $$;
`
