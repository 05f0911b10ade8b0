// The rules of core's `PermitRules`, under the same names, as statements of `swarm_exchange`. They work on its variables
// `_ticket`, `_need` and `_limit`. A row that one transaction updates again and again gets ever slower to find, so the
// limits stay in the array `_limits` until the end.
import { PermitStore } from "@effect-swarm/core"
import * as Rates from "./Rates.ts"

const { horizon, lead, mostAtOnce } = PermitStore

const unused = (key: string, name: string) => `ROW(${key}, ${name}, 0, 0, '', 'Infinity', 0, 0, 0, 0, 0, 0, '{}')`

/** Sets `_limit`, and `_at` to its place in `_limits`. */
const load = (key: string, name = "NULL") => `
  _at := array_position(_keys, ${key});
  IF _at IS NULL THEN
    SELECT * INTO _limit FROM swarm_limits WHERE key_hash = ${key};
    IF NOT FOUND THEN _limit := ${unused(key, name)}; END IF;
    _keys := array_append(_keys, ${key});
    _at := cardinality(_keys);
    _limits[_at] := _limit;
  ELSE
    _limit := _limits[_at];
  END IF;`

const loadNeeded = load("_need.key_hash", "_need.key")

/** Keeps `_limit`, and has its line looked at. */
const change = `
  _limits[_at] := _limit;
  IF _at <> ALL (_changed) THEN _changed := array_append(_changed, _at); END IF;`

const eachNeed = (body: string, needs = "_ticket.needs") =>
  `FOREACH _need IN ARRAY ${needs} LOOP ${loadNeeded} ${body} END LOOP;`

const save = `
  UPDATE swarm_tickets SET needs = _ticket.needs, token = _ticket.token, ttl = _ticket.ttl, state = _ticket.state,
    line = _ticket.line, slot = _ticket.slot, expires_at = _ticket.expires_at, offered_at = _ticket.offered_at,
    is_told = _ticket.is_told
  WHERE id = _ticket.id;`

const unwake = "_woken := array_remove(_woken, _ticket.id);"

const remove = `DELETE FROM swarm_tickets WHERE id = _ticket.id; ${unwake} _ticket := NULL;`

const extend = "_ticket.expires_at := greatest(_now, ceil(_ticket.slot)) + _ticket.ttl;"

/** In the line of `_limit`. */
const lineUp = `
  _ticket.state := 'waiting';
  _ticket.line := _limit.key_hash;
  _ticket.expires_at := NULL;
  ${unwake}
  _limit.waiters := _limit.waiters + 1;
  ${change}`

const wake = (state: "offered" | "lapsed") => `
  _ticket.state := '${state}';
  _ticket.line := NULL;
  _ticket.offered_at := _now;
  _ticket.is_told := false;
  ${extend}
  IF _ticket.id <> ALL (_woken) THEN _woken := array_append(_woken, _ticket.id); END IF;`

const book = `
  _ticket.slot := _now;
  ${eachNeed(`_ticket.slot := greatest(_ticket.slot, ${Rates.earliest});`)}
  ${eachNeed(`${Rates.book} _limit.holders := _limit.holders + 1; ${change}`)}`

const strip = (isUnused: string, needs?: string) =>
  eachNeed(`_limit.holders := _limit.holders - 1; IF ${isUnused} THEN ${Rates.unbook} END IF; ${change}`, needs)

const roomAt = `CASE WHEN _limit.holders >= _need.concurrency THEN 'Infinity' ELSE ${Rates.earliest} - ${horizon} END`

const firstInLine = (after: string) => `SELECT * INTO _ticket FROM swarm_tickets
  WHERE line = _limit.key_hash AND scope_hash > ${after} ORDER BY scope_hash, is_urgent DESC, serial LIMIT 1;`

/** Offers the limit at `_changed[1]` to its line, and sets `_look_at`. */
const serve = `
  FOR _steps IN 0..${mostAtOnce} LOOP
    _limit := _limits[_changed[1]];
    IF _limit.waiters = 0 THEN
      _look_at := CASE WHEN _limit.holders > 0 THEN 'Infinity' ELSE ${Rates.idleAt} END;
      EXIT;
    END IF;
    ${firstInLine("_limit.turn")}
    IF NOT FOUND THEN ${firstInLine("''")} END IF;
    FOREACH _need IN ARRAY _ticket.needs LOOP EXIT WHEN _need.key_hash = _limit.key_hash; END LOOP;
    _look_at := greatest(${roomAt}, _now);
    EXIT WHEN _look_at > _now OR _steps = ${mostAtOnce};
    _limit.turn := _ticket.scope_hash;
    _limit.waiters := _limit.waiters - 1;
    _limits[_changed[1]] := _limit;
    _is_lacking := false;
    ${eachNeed(`_is_lacking := ${roomAt} > _now; EXIT WHEN _is_lacking;`)}
    IF _is_lacking THEN ${lineUp} ELSE ${book} ${wake("offered")} END IF;
    ${save}
  END LOOP;`

export const serveChanged = `
  WHILE _changed <> '{}' LOOP
    ${serve}
    _limit.look_at := _look_at;
    IF _limit.waiters + _limit.holders = 0 AND _look_at <= _now THEN
      _limit := ${unused("_limit.key_hash", "_limit.key")};
    END IF;
    _limits[_changed[1]] := _limit;
    _changed := _changed[2:];
  END LOOP;`

const lapse = `
  IF _ticket.state <> 'lapsed' THEN ${strip("_ticket.state = 'offered'")} END IF;
  IF _ticket.is_told THEN ${remove} ELSE ${wake("lapsed")} ${save} END IF;`

export const sweep = `
  FOR _ticket IN SELECT * FROM swarm_tickets WHERE expires_at <= _now ORDER BY expires_at, serial LIMIT ${mostAtOnce} LOOP
    ${lapse}
  END LOOP;
  FOR _key IN SELECT key_hash FROM swarm_limits WHERE look_at <= _now ORDER BY look_at LIMIT ${mostAtOnce} LOOP
    ${load("_key")} ${change}
  END LOOP;`

const select = "SELECT * INTO _ticket FROM swarm_tickets WHERE id = _operation.id;"

export const find = `${select} IF _ticket.expires_at <= _now THEN ${lapse} END IF;`

const enter = `
  _ticket := ROW(
    _operation.id, NULL, _operation.run, _operation.scope, _operation.scope_hash, _operation.needs, _operation.token,
    _operation.ttl, NULL, NULL, 0, NULL, 0, false, _operation.is_urgent
  );
  ${eachNeed("EXIT WHEN _limit.waiters > 0;")}
  IF _ticket.needs = '{}' THEN
    _need := NULL;
    ${load("CAST('' AS bytea)", `'""'`)}
  ELSIF _limit.waiters = 0 THEN
    _need := _ticket.needs[1];
    ${loadNeeded}
  END IF;
  ${lineUp}
  INSERT INTO swarm_tickets OVERRIDING USER VALUE VALUES (_ticket.*);`

const standing = (tag: string) =>
  `_standing := jsonb_build_object('_tag', ${tag}, 'startsIn', greatest(0, ceil(_ticket.slot - _now)));`

export const take = `
  IF _ticket.state = 'lapsed' THEN ${remove} END IF;
  IF _ticket.id IS NULL THEN
    ${enter}
  ELSIF _ticket.token <> _operation.token OR _ticket.ttl <> _operation.ttl THEN
    UPDATE swarm_tickets SET token = _operation.token, ttl = _operation.ttl WHERE id = _ticket.id;
  END IF;
  ${serveChanged}
  ${select}
  IF _ticket.state = 'waiting' THEN
    ${load("_ticket.line")}
    _standing := jsonb_build_object('_tag', 'Waiting', 'key', _limit.key);
  ELSE
    ${unwake}
    _is_late := EXISTS (SELECT FROM unnest(_ticket.needs) n WHERE _now > _ticket.slot + n.tolerance);
    IF _is_late THEN ${strip("true")} ${book} END IF;
    IF _is_late OR _ticket.slot <= _now + ${lead} THEN
      _ticket.state := 'held';
      _ticket.is_told := false;
    END IF;
    ${extend}
    ${save}
    ${standing("CASE _ticket.state WHEN 'held' THEN 'Held' ELSE 'Booked' END")}
  END IF;`

export const renew = `
  IF _ticket.state = 'held' AND _ticket.token = _operation.token THEN
    _ticket.ttl := _operation.ttl;
    ${extend}
    ${save}
    ${standing("'Held'")}
  END IF;`

const isGivenBack = "(_ticket.state <> 'held' OR n.key_hash = coalesce(_operation.key_hash, n.key_hash))"

export const release = `
  _needs := ARRAY(SELECT n FROM unnest(_ticket.needs) n WHERE ${isGivenBack});
  IF _ticket.state = 'waiting' THEN
    ${load("_ticket.line")}
    _limit.waiters := _limit.waiters - 1;
    ${change}
  ELSIF _ticket.state <> 'lapsed' THEN
    ${strip("_ticket.state <> 'held' OR _operation.is_unused", "_needs")}
  END IF;
  IF _ticket.state = 'held' AND NOT _operation.is_unused AND _operation.tokens IS NOT NULL THEN
    ${eachNeed(`${Rates.spend("_operation.tokens - _need.amount")} ${change}`, "_needs")}
  END IF;
  _ticket.needs := ARRAY(SELECT n FROM unnest(_ticket.needs) n WHERE NOT ${isGivenBack});
  IF _ticket.needs = '{}' THEN ${remove} ELSE ${save} END IF;`

export const holdBack = `
  ${load("_operation.key_hash", "_operation.key")}
  ${change}
  IF _now + _operation.millis > _limit.held_until THEN
    ${Rates.holdBack("_operation.millis")}
    ${change}
    FOR _ticket IN
      SELECT * FROM swarm_tickets WHERE expires_at IS NOT NULL AND state = 'offered'
        AND EXISTS (SELECT FROM unnest(needs) n WHERE n.key_hash = _operation.key_hash)
      ORDER BY slot DESC, serial DESC
    LOOP
      ${strip("true")}
      ${load("_operation.key_hash")}
      ${lineUp}
      ${save}
    END LOOP;
  END IF;`

export const told = `
  IF _ticket.offered_at = _operation.at AND _ticket.state = 'lapsed' THEN
    ${remove}
  ELSIF _ticket.offered_at = _operation.at AND _ticket.state = 'offered' THEN
    _ticket.is_told := true;
    _ticket.expires_at := least(_ticket.expires_at, greatest(_now, ceil(_ticket.slot)) + _operation.ttl);
    IF _ticket.expires_at <= _now THEN ${lapse} ELSE ${save} END IF;
  END IF;`
