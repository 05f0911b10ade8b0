import { commitParameters, settings } from "./Functions.ts"

/** Version 2 records the oldest writer, and lets a commit replace the signature. It only adds. */
export const version2 = `
ALTER TABLE swarm_version ADD COLUMN oldest_writer integer NOT NULL DEFAULT 1;

-- Every write calls this, so a process that is already connected stops once a migration has shut it out.
CREATE FUNCTION swarm_admit(_version integer) RETURNS text
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE _found integer;
BEGIN
  SELECT version INTO _found FROM swarm_version WHERE oldest_writer > _version;
  IF FOUND THEN
    RAISE 'The schema has version %, and this release writes up to version %', _found, _version
    USING ERRCODE = 'SW001';
  END IF;
  RETURN '';
END $$;

-- The update has the commit's own condition, so one that is refused or repeated leaves the signature alone.
CREATE FUNCTION swarm_commit_signature(${commitParameters}, _signature text, _signature_hash bytea)
RETURNS boolean ${settings} AS $$
BEGIN
  UPDATE swarm_runs SET signature = _signature, signature_hash = _signature_hash
  WHERE key_hash = _key AND uid = _uid AND lease_token = _token AND sequence = _after;
  RETURN swarm_commit(
    _key, _uid, _token, _after, _status, _updated_at, _wake_at, _attention, _summary, _finished_at,
    _firsts, _lasts, _data, _bodies, _consumed, _progress, _release
  );
END $$;

-- Whoever could commit still can, also where new functions are closed to PUBLIC.
DO $$
DECLARE _role text;
BEGIN
  FOR _role IN
    SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    FROM pg_proc p, aclexplode(coalesce(proacl, acldefault('f', proowner))) WHERE p.oid = 'swarm_commit'::regproc
  LOOP
    EXECUTE 'GRANT EXECUTE ON FUNCTION swarm_admit, swarm_commit_signature TO ' || _role;
  END LOOP;
END $$;
`
