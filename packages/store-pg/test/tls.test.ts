import { SwarmStore } from "@effect-swarm/core"
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from "@effect/vitest"
import { Context, Effect, Layer, Schedule } from "effect"
import { rmSync, writeFileSync } from "node:fs"
import { inspect } from "node:util"
import { Pool } from "pg"
import { canMakeCertificates, makeCertificates } from "../../../test-support/certificates.ts"
import { canStartPostgres, runSql, startPostgres } from "../../../test-support/postgres.ts"
import { startTlsProxy } from "../../../test-support/tlsProxy.ts"
import { Cluster } from "../../cluster/src/index.ts"
import * as Stores from "../../cli/src/stores/Stores.ts"
import { PgStore } from "../src/index.ts"

const rules = `
hostssl all strict 127.0.0.1/32 trust
hostnossl all plain 127.0.0.1/32 trust
hostssl all holder 127.0.0.1/32 cert
host all swarm 127.0.0.1/32 trust
`

const serving = (name) => ({ ssl_cert_file: `../${name}.crt`, ssl_key_file: `../${name}.key` })

const checking = ["allow", "prefer", "require", "verify-ca", "verify-full"]

describe.runIf(canStartPostgres("the Postgres TLS tests") && canMakeCertificates())("TLS", () => {
  let server
  let certificates
  beforeAll(async () => {
    certificates = makeCertificates()
    const settings = { ssl: "on", ssl_ca_file: "../ca.crt", hba_file: "rules", ...serving("localhost") }
    server = await startPostgres(settings, { ...certificates.texts, rules })
    await runSql(
      server.url,
      ["strict", "plain", "holder"].map((role) => `CREATE ROLE ${role} SUPERUSER LOGIN`).join(";")
    )
  })
  afterEach(() => vi.unstubAllEnvs())
  afterAll(async () => {
    await server?.stop()
    certificates?.remove()
  })

  /** A file's name in the query stands for its path. The user strict gets in only with TLS, and plain only without. */
  const at = (query, user = "strict", host = "localhost") =>
    `postgres://${user}:hunter2@${host}:${server.port}/postgres?${query.replace(/\w+\.(crt|key)/g, certificates.path)}`
  const sql = (text) => Effect.promise(() => runSql(`${server.url}?sslmode=disable`, text))
  const open = (url) => Effect.map(Layer.build(PgStore.layer({ url })), Context.get(SwarmStore.SwarmStore))
  const list = (store) => store.list({ limit: 1 })
  const connects = (url) =>
    Effect.map(Effect.either(PgStore.migrate({ url })), (outcome) => expect(outcome.left).toBeUndefined())
  const isFinal = (pattern) => (error) => {
    expect(error).toMatchObject({ _tag: "StoreError", transient: false, message: expect.stringMatching(pattern) })
    expect(inspect(error, { depth: 9 })).not.toMatch(/hunter2|server is running|BEGIN/)
  }
  const fails = (url, pattern) => Effect.scoped(Effect.map(Effect.flip(open(url)), isFinal(pattern)))
  const restart = (changes) =>
    Effect.acquireRelease(
      Effect.promise(() => server.restart(changes)),
      () => Effect.promise(() => server.restart())
    )

  it.scopedLive("every mode checks the issuer and the host, and each remedy connects", () =>
    Effect.gen(function* () {
      for (const mode of checking) {
        yield* fails(at(`sslmode=${mode}`), /sslmode=require.*sslrootcert.*sslmode=no-verify/)
        yield* fails(
          at(`sslmode=${mode}&sslrootcert=ca.crt`, "strict", "127.0.0.1"),
          /127\.0\.0\.1.*by a name.*sslmode=/
        )
        yield* connects(at(`sslmode=${mode}&sslrootcert=ca.crt`))
      }
      yield* connects(at("sslmode=no-verify"))
      yield* connects(
        at("sslmode=require&sslrootcert=ca.crt&sslmode=verify-ca&uselibpqcompat=true", "strict", "127.0.0.1")
      )
    })
  )

  it.scopedLive("the driver's own parameters keep their meaning", () =>
    Effect.gen(function* () {
      for (const query of [
        "ssl=no-verify",
        "uselibpqcompat=true&sslmode=require",
        "uselibpqcompat=true&sslmode=prefer"
      ])
        yield* connects(at(query))
      for (const query of ["ssl=true", "ssl=1", "uselibpqcompat=true&sslmode=require&sslrootcert=self.crt"])
        yield* fails(at(query), /certificate is checked/)
      for (const query of ["ssl=0", "ssl=false"]) yield* connects(at(query, "plain"))
    })
  )

  it.scopedLive("the pool, the listener, migrations, the cluster and the command read a URL alike", () =>
    Effect.gen(function* () {
      const ways = [
        open,
        (url) => PgStore.migrate({ url }),
        (url) => Layer.build(Cluster.layer({ url })),
        (url) => Layer.build(Stores.layer(`${url}&schema=command`))
      ]
      for (const way of ways) {
        isFinal(/sslmode=no-verify/)(yield* Effect.flip(way(at("sslmode=require"))))
        isFinal(/sslrootcert.*ENOENT/)(yield* Effect.flip(way(at("sslrootcert=missing.crt"))))
        yield* way(at("sslrootcert=ca.crt&sslcert=client.crt&sslkey=locked.key&sslpassword=hunter2", "holder"))
      }
      expect(
        yield* sql("SELECT usename FROM pg_stat_activity WHERE query = 'LISTEN effect_swarm' AND usename = 'holder'")
      ).toHaveLength(2)
    })
  )

  it.scopedLive("sslrootcert=system checks against the trusted roots, and refuses a mode that would not", () =>
    Effect.gen(function* () {
      for (const mode of ["", "require", "verify-full"])
        yield* fails(at(`sslrootcert=system&sslmode=${mode}`), /certificate is checked/)
      for (const mode of ["disable", "no-verify", "require&uselibpqcompat=true", "verify-ca&uselibpqcompat=true"])
        yield* fails(at(`sslrootcert=system&sslmode=${mode}`), /verify-full/)
    })
  )

  it.scopedLive("sslnegotiation=direct keeps the URL's roots, and sends the host's name", () =>
    Effect.gen(function* () {
      const pair = { cert: certificates.texts["localhost.crt"], key: certificates.texts["localhost.key"] }
      const proxy = yield* Effect.acquireRelease(
        Effect.promise(() => startTlsProxy(pair, (name) => (name === "localhost" ? server.port : undefined))),
        ({ stop }) => Effect.promise(stop)
      )
      const through = (query) => at(`port=${proxy.port}&sslnegotiation=direct&${query}`, "plain")
      yield* fails(through(""), /certificate is checked/)
      yield* connects(through("sslrootcert=ca.crt"))
      expect((yield* Effect.flip(open(at("sslnegotiation=direct")))).message).toMatch(
        /Postgres 17|certificate is checked/
      )
    })
  )

  it.scopedLive("a setting or a file that can't be used is named", () =>
    Effect.gen(function* () {
      writeFileSync(certificates.path("empty.crt"), "")
      for (const [query, pattern] of [
        ["sslmode=required", /sslmode must be one of/],
        ["sslnegotiation=yes", /sslnegotiation must be/],
        ["ssl=yes", /ssl must be one of/],
        ["sslmode=verify-ca&uselibpqcompat=true", /needs a file in sslrootcert/],
        ["sslnegotiation=direct&sslmode=disable", /sslnegotiation/],
        [`sslrootcert=${certificates.path("")}`, /sslrootcert.*EISDIR/],
        ["sslrootcert=empty.crt", /sslrootcert.*no certificate/],
        ["sslcert=missing.crt&sslkey=client.key", /sslcert.*ENOENT/],
        [`sslcert=client.crt&sslkey=${encodeURIComponent(certificates.texts["client.key"])}`, /sslkey.*can't be read/],
        ["sslcert=client.crt&sslkey=client.crt", /sslkey.*no private key/],
        ["sslcert=client.crt&sslkey=self.key", /must be a pair/],
        ["sslcert=client.crt&sslkey=locked.key", /sslpassword/]
      ])
        yield* fails(at(query), pattern)
      yield* connects(at("sslmode=disable&sslrootcert=missing.crt", "plain"))
    })
  )

  it.scopedLive("a server that demands TLS, plaintext or a client certificate says which", () =>
    Effect.gen(function* () {
      for (const query of ["", "sslmode=disable"]) yield* fails(at(query), /add sslmode=verify-full/)
      yield* fails(at("sslmode=no-verify", "plain"), /sslmode=disable/)
      for (const name of [undefined, "self", "expired", "localhost"]) {
        const pair = name ? `&sslcert=${name}.crt&sslkey=${name}.key` : ""
        yield* fails(at(`sslrootcert=ca.crt${pair}`, "holder"), /Give sslcert and sslkey/)
      }
    })
  )

  it.scopedLive("the PGSSL variables count where the URL is silent", () =>
    Effect.gen(function* () {
      vi.stubEnv("PGSSLMODE", "require")
      yield* fails(at(""), /certificate is checked/)
      yield* connects(at("sslmode=disable", "plain"))
      vi.stubEnv("PGSSLROOTCERT", certificates.path("missing.crt"))
      yield* fails(at(""), /PGSSLROOTCERT.*ENOENT/)
      yield* connects(at("sslrootcert=ca.crt"))
      for (const [name, file] of Object.entries({ ROOTCERT: "ca.crt", CERT: "client.crt", KEY: "client.key" }))
        vi.stubEnv(`PGSSL${name}`, certificates.path(file))
      yield* connects(at("", "holder"))
      for (const mode of ["", "disable", "allow"]) {
        vi.stubEnv("PGSSLMODE", mode)
        yield* connects(at("", "plain"))
      }
      vi.stubEnv("PGSSLMODE", "verify_full")
      yield* fails(at("", "plain"), /PGSSLMODE must be one of/)
    })
  )

  it.scopedLive("an application's pool fails for good too", () =>
    Effect.gen(function* () {
      for (const [query, pattern] of [
        ["sslmode=verify-full", /sslrootcert/],
        ["sslrootcert=system", /verify-full alone/],
        ["sslrootcert=missing.crt", /ENOENT.*Check the files/],
        ["sslcert=client.crt&sslkey=self.key", /TLS settings/]
      ]) {
        const pool = new Pool({ connectionString: at(query) })
        isFinal(pattern)(yield* Effect.flip(Layer.build(PgStore.layerPool(pool))))
        yield* Effect.promise(() => pool.end())
      }
    })
  )

  it.scopedLive("an open store outlasts a file that is gone, and takes up a renewed one", () =>
    Effect.gen(function* () {
      const root = certificates.path("renewed.crt")
      writeFileSync(root, certificates.texts["ca.crt"])
      const store = yield* open(at("sslrootcert=renewed.crt"))
      const settled = Effect.retry(list(store), { while: (error) => error.transient, schedule: Schedule.spaced(10) })
      rmSync(root)
      yield* sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'strict'")
      expect(yield* settled).toEqual([])

      yield* restart(serving("self"))
      isFinal(/self.signed/)(yield* Effect.flip(settled))
      yield* fails(at("sslmode=require"), /self.signed.*sslmode=no-verify/)
      yield* connects(at("sslmode=no-verify"))
      writeFileSync(root, certificates.texts["self.crt"])
      expect(yield* settled).toEqual([])
    })
  )

  it.scopedLive("an expired certificate, and a server without TLS, are final", () =>
    Effect.gen(function* () {
      yield* restart(serving("expired"))
      yield* fails(at("sslrootcert=ca.crt"), /expired.*Renew.*sslmode=no-verify/)
      yield* connects(at("sslrootcert=ca.crt&sslmode=no-verify"))
      yield* Effect.promise(() => server.restart({ ssl: "off" }))
      for (const mode of checking) yield* fails(at(`sslmode=${mode}`, "swarm"), /not support SSL.*sslmode=disable/)
      yield* connects(at("sslmode=disable", "swarm"))
    })
  )
})
