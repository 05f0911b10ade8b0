import { describe, expect, it } from "@effect/vitest"
import { once } from "node:events"
import { chmodSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"
import { StoreAddress } from "@effect-swarm/store-connection"
import * as Either from "effect/Either"
import { freePort } from "../../../test-support/servers.ts"
import * as Identity from "../src/stores/Identity.ts"
import { dashboardOf } from "./dashboards.ts"
import { stores } from "./everyStore.ts"
import { desk, sums } from "./modules.ts"
import { until, workspace } from "./support.ts"

/** A workspace with a store, and the means to serve dashboards on it and to read what they leave behind. */
const withStore = async (test, env = {}) => {
  const space = workspace(test, { "s.ts": sums, "d.ts": desk.replace("2 seconds", "5 minutes") }, env)
  await space.run("migrate")
  const folder = join(space.state, "effect-swarm/dashboards")
  const serve = (...args) => dashboardOf(space.start(...args))
  const killed = async (...args) => {
    const server = await serve(...args)
    await server.kill("SIGKILL")
    return server
  }
  return { ...space, folder, serve, killed, records: () => readdirSync(folder).map((name) => join(folder, name)) }
}

describe("a dashboard's address", () => {
  for (const [name, isAvailable, open] of stores) {
    it.runIf(isAvailable)(`outlasts kill -9 on ${name}, and is served within the dead driver's lease`, async (test) => {
      const { stop, store } = await open()
      test.onTestFinished(stop)
      const { read, records, serve } = await withStore(test, { EFFECT_SWARM_STORE: store })
      const first = await serve("run", "d.ts", "hang", "--view")
      await until(() => read("log"))
      await first.kill("SIGKILL")

      // An answer has to wait for the lease, and the page must not.
      const second = await serve("resume", "d.ts", "--view", "--raise-budget", '{"modelCalls":20}')
      expect(second.url.href).toBe(first.url.href)
      expect((await (await first.get("/api/runs")).json()).items).toMatchObject([{ status: "running" }])
      expect(records().map((file) => statSync(file).mode & 0o777)).toEqual([0o600])
    })
  }

  it("each of a store's dashboards comes back at its own, and another store has another", async (test) => {
    const { killed, serve } = await withStore(test)
    const plain = await serve("dashboard")
    const viewer = await killed("run", "s.ts", "--view")
    expect([viewer.url.port === plain.url.port, viewer.token === plain.token]).toEqual([false, false])
    await plain.kill("SIGKILL")
    const other = await killed("dashboard", "s.ts", "--store", "other.db")
    expect([plain.token, viewer.token]).not.toContain(other.token)
    expect((await killed("dashboard", "--store", "./.swarm/swarm.db")).address).toBe(plain.address)
    expect((await killed("run", "s.ts", "--view")).address).toBe(viewer.address)
  })

  it("a port that another program took is given up, and its token for good", async (test) => {
    const { killed, serve } = await withStore(test)
    const first = await killed("dashboard")
    const squatter = createServer().listen(Number(first.url.port), "127.0.0.1")
    test.onTestFinished(() => void squatter.close())
    await once(squatter, "listening")
    const second = await serve("dashboard")
    expect((await second.get("/api/runs")).status).toBe(200)
    expect(second.token).not.toBe(first.token)
    expect(await second.kill("SIGINT")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining(`Another program has taken port ${first.url.port}`)
    })
    await once(squatter.close(), "close")
    expect((await killed("dashboard", "--port", first.url.port)).token).not.toBe(first.token)
  })

  it("--port keeps its own token and is left free for it, and --port 0 remembers nothing", async (test) => {
    const { killed, records } = await withStore(test)
    const port = String(await freePort())
    const chosen = await killed("dashboard", "--port", port)
    const [plain, free] = await Promise.all([killed("dashboard"), killed("dashboard", "--port", "0")])
    expect(new Set([chosen.token, plain.token, free.token]).size).toBe(3)
    expect(records()).toHaveLength(2)
    expect((await killed("dashboard", "--port", port)).address).toBe(chosen.address)
  })

  it("EFFECT_SWARM_TOKEN gets the same port, and is not written down", async (test) => {
    const token = "a-fixed-token-that-looks-like-a-random-one"
    const { killed, records } = await withStore(test, { EFFECT_SWARM_TOKEN: token })
    const { url } = await killed("dashboard")
    expect((await killed("dashboard")).address).toBe(`${url.origin}/?token=${token}`)
    expect(records().map((file) => readFileSync(file, "utf8").includes(token))).toEqual([false])
  })

  it("a record that is damaged, open to others or unwritable gives a new token", async (test) => {
    const { folder, killed, records } = await withStore(test)
    const servers = [await killed("dashboard")]
    for (const spoil of [
      () => records().forEach((file) => writeFileSync(file, '{"port":')),
      () => records().forEach((file) => chmodSync(file, 0o644)),
      () => (rmSync(folder, { recursive: true }), writeFileSync(folder, ""))
    ]) {
      spoil()
      servers.push(await killed("dashboard"))
    }
    expect(new Set(servers.map(({ token }) => token)).size).toBe(4)
    expect(servers.at(-1).seen.stderr).toContain("The dashboard's address cannot be saved")
  })

  it("a store is told by all of its URL but the password", () => {
    const count = (...urls) => new Set(urls.map((url) => Identity.of(Either.getOrThrow(StoreAddress.parse(url))))).size
    const [pg, redis] = ["postgres://app:one@localhost/app?password=one", "redis://:one@localhost"]
    expect([count(pg, pg.replaceAll("one", "two")), count(redis, redis.replace("one", "two"))]).toEqual([1, 1])
    expect(count(pg, `${pg}&schema=b`, `${pg}&port=1`, pg.replace("/app?", "/b?"), "postgres://app@/app")).toBe(5)
    expect(count(redis, `${redis}/1`, `${redis}:1`, `${redis}?prefix=b`)).toBe(4)
  })
})
