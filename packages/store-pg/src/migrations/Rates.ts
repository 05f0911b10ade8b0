// The rules of core's `PermitRates`. Statements work on the variables `_limit`, `_need` and `_ticket` of `swarm_exchange`.
import { PermitStore } from "@effect-swarm/core"
import { settings } from "./Functions.ts"

export const rateFunctions = `
CREATE FUNCTION swarm_earliest(_limit swarm_limits, _need swarm_need, _now float8) RETURNS float8 ${settings} AS $$
DECLARE _from float8 := greatest(
  _now, _limit.resume_at, CASE WHEN _need.gap IS NOT NULL THEN _limit.requests_at - greatest(0, _limit.gap - _need.gap) END
);
BEGIN
  IF _need.amount IS NULL THEN RETURN _from; END IF;
  _from := greatest(_from, _limit.tokens_at);
  RETURN (
    SELECT coalesce(max(until), _from) FROM (
      SELECT until, sum(CAST(value AS float8)) OVER (ORDER BY until DESC) AS tokens
      FROM jsonb_each(_limit.spent), CAST(key AS float8) until WHERE until > _from
    ) counted WHERE tokens > greatest(0, _need.allowance - _need.amount)
  );
END $$;

CREATE FUNCTION swarm_spend(_limit swarm_limits, _need swarm_need, _slot float8, _change float8)
RETURNS swarm_limits ${settings} AS $$
DECLARE _step float8 := ceil(_need.span / 100); _until text := CAST(ceil((_slot + _need.span) / _step) * _step AS bigint);
BEGIN
  IF _need.amount IS NULL THEN RETURN _limit; END IF;
  _limit.spent := _limit.spent
    || jsonb_build_object(_until, greatest(0, coalesce(CAST(_limit.spent -> _until AS float8), 0) + _change));
  _limit.tokens_at := _limit.tokens_at + _change * _need.span / _need.allowance;
  RETURN _limit;
END $$;
`

export const earliest = "swarm_earliest(_limit, _need, _now)"

export const spend = (change: string): string => `_limit := swarm_spend(_limit, _need, _ticket.slot, ${change});`

export const book = `
  IF _need.gap IS NOT NULL THEN _limit.requests_at := _ticket.slot + _need.gap; _limit.gap := _need.gap; END IF;
  IF _ticket.slot < _limit.held_until + _limit.easing THEN
    _limit.resume_at := _ticket.slot + _limit.easing / greatest(10, _need.concurrency);
  END IF;
  IF _need.amount IS NOT NULL THEN
    _limit.spent := _limit.spent - ARRAY(SELECT k FROM jsonb_object_keys(_limit.spent) k WHERE CAST(k AS float8) <= _now);
    _limit.tokens_at := greatest(_limit.tokens_at, _ticket.slot - _need.span / 20);
    ${spend("_need.amount")}
  END IF;`

export const unbook = `
  IF _limit.requests_at < _ticket.slot + 1.5 * _need.gap THEN
    _limit.requests_at := least(_limit.requests_at, _ticket.slot);
  END IF;
  ${spend("-_need.amount")}`

export const holdBack = (millis: string): string => `
  _limit.held_until := _now + ${millis};
  _limit.easing := least(${millis}, ${PermitStore.longestEasing});
  _limit.resume_at := _limit.held_until;`

export const idleAt = `greatest(
  _limit.requests_at, _limit.tokens_at, _limit.resume_at, _limit.held_until + _limit.easing,
  (SELECT max(CAST(k AS float8)) FROM jsonb_object_keys(_limit.spent) k)
)`
