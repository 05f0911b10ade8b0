import { describe, expect, it, vi } from "@effect/vitest"
import Sqlite from "better-sqlite3"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { canStartPostgres, runSql, startPostgres } from "../../../test-support/postgres.ts"
import { launchService, patience } from "../../../test-support/service.ts"

const question = "Where's my order?'); DROP TABLE tickets; --"
const answered = { question, answer: `We are looking into it: ${question}`, status: "completed" }

const launch = (test, env) => launchService(new URL("../main.ts", import.meta.url), test, env)

const start = async (test, env) => {
  const service = launch(test, env)
  const url = `${await service.url()}/tickets`
  const get = (id) => fetch(`${url}/${id}`)
  const headers = { "content-type": "application/json" }
  return {
    kill: service.kill,
    get,
    put: async (id, body) =>
      (await fetch(`${url}/${id}`, { method: "PUT", headers, body: JSON.stringify(body) })).status,
    answers: (id) => vi.waitFor(async () => expect(await (await get(id)).json()).toEqual(answered), patience)
  }
}

const survivesKill = async (test, env) => {
  const first = await start(test, env)
  expect(await first.put("t1", { question })).toBe(202)
  await first.kill("SIGKILL")
  await (await start(test, env)).answers("t1")
}

describe.concurrent("the backend", { timeout: 120_000 }, () => {
  it("answers a ticket in memory, keeps its first question, and refuses bad requests", async (test) => {
    const service = await start(test, { STORE: "memory" })
    expect([await service.put("t1", { question }), await service.put("t1", { question: "Other" })]).toEqual([202, 409])
    await service.answers("t1")
    expect(await service.put("t1", { question })).toBe(202)
    for (const body of [{}, { question: "" }, { question: "\0" }]) expect(await service.put("t2", body)).toBe(400)
    expect((await service.get("t2")).status).toBe(404)
    expect(await service.kill("SIGTERM")).toEqual([0, null])
  })

  it("keeps tickets and runs in one SQLite file, and answers after a kill", async (test) => {
    const folder = mkdtempSync(join(tmpdir(), "backend-"))
    test.onTestFinished(() => rmSync(folder, { recursive: true }))
    const file = join(folder, "app.db")
    await survivesKill(test, { DATABASE_FILE: file })
    const database = new Sqlite(file, { readonly: true })
    expect(database.prepare("SELECT tickets.id, status FROM tickets, effect_swarm_runs").all()).toEqual([
      { id: "t1", status: "completed" }
    ])
    database.close()
  })

  it.runIf(canStartPostgres("the backend's test on Postgres"))(
    "does the same in one Postgres database",
    async (test) => {
      const server = await startPostgres()
      test.onTestFinished(() => server.stop())
      await survivesKill(test, { STORE: "postgres", DATABASE_URL: server.url })
      expect(await runSql(server.url, "SELECT tickets.id, status FROM tickets, effect_swarm.swarm_runs")).toEqual([
        { id: "t1", status: "completed" }
      ])
    }
  )

  it("names the choices when STORE is none of them", async (test) => {
    const service = launch(test, { STORE: "mysql" })
    expect(await service.exit).toEqual([1, null])
    expect(service.output).toMatch(/STORE.*memory, sqlite, postgres/)
  })
})
