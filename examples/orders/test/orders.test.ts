import { describe, expect, it, vi } from "@effect/vitest"
import Sqlite from "better-sqlite3"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { launchService, patience } from "../../../test-support/service.ts"

const order = { customer: "c-17", item: "A piano'); DROP TABLE orders; --", cents: 900 }

const openShop = async (test, settings) => {
  const folder = mkdtempSync(join(tmpdir(), "orders-"))
  test.onTestFinished(() => rmSync(folder, { recursive: true }))
  const file = join(folder, "shop.db")
  const launch = (env) =>
    launchService(new URL("../main.ts", import.meta.url), test, { DATABASE_FILE: file, ...settings, ...env })
  const service = launch()
  const url = await service.url()
  const headers = { "content-type": "application/json" }
  const call = async (method, path, body) =>
    (await fetch(url + path, { method, headers, body: JSON.stringify(body) })).status
  const get = async (path) => (await fetch(url + path)).json()
  const database = new Sqlite(file)
  test.onTestFinished(() => void database.close())
  return {
    service,
    launch,
    call,
    get,
    database,
    pay: (orderId, eventId) => call("POST", "/webhooks/payment", { orderId, eventId, receipt: "r-1" }),
    reaches: (id, state) => vi.waitFor(async () => expect(await get(`/orders/${id}`)).toMatchObject(state), patience),
    ledger: (id) => database.prepare("SELECT cents FROM ledger WHERE order_id = ? ORDER BY rowid").pluck().all(id)
  }
}

describe.concurrent("the shop", { timeout: 120_000 }, () => {
  it("ships an order and charges once, though its worker is killed, and refunds a cancelled one", async (test) => {
    const settings = { ROLE: "web", PAYMENT_TIMEOUT: "1 hour", COOL_OFF: "10 millis" }
    const { call, get, launch, ledger, pay, reaches } = await openShop(test, settings)
    const place = (id, changes) => call("PUT", `/orders/${id}`, { ...order, ...changes })
    expect([await place("1"), await place("1"), await place("1", { cents: 1 })]).toEqual([202, 202, 409])
    expect([await place("2", { customer: "c-18" }), await place("3", { cents: 0 })]).toEqual([202, 400])

    const first = launch({ ROLE: "worker" })
    for (const id of ["1", "2"]) await reaches(id, { steps: { charge: "completed", paid: "waiting" } })
    await first.kill("SIGKILL")
    const second = launch({ ROLE: "worker" })
    const answers = await Promise.all([pay("1", "e-1"), pay("1", "e-1"), pay("3", "e-3"), call("DELETE", "/orders/2")])
    expect(answers).toEqual([202, 202, 404, 202])

    await reaches("1", { ...order, status: "shipped", carrier: "freight" })
    await reaches("2", { status: "cancelled" })
    expect([ledger("1"), ledger("2")]).toEqual([[900], [900, -900]])
    expect((first.output + second.output).match(/Charging order 1/g)).toHaveLength(1)
    expect([await pay("1", "e-1"), await pay("2", "e-2"), await call("DELETE", "/orders/1")]).toEqual([202, 409, 409])
    expect(await get("/customers/c-17/orders")).toEqual(["1"])
  })

  it("reverses an unpaid order, reports it, and keeps no run of an order that was rolled back", async (test) => {
    const settings = { PAYMENT_TIMEOUT: "10 millis", REPORT_CRON: "* * * * * *" }
    const { call, database, get, ledger, reaches, service } = await openShop(test, settings)
    database.exec(
      "CREATE TRIGGER spoil AFTER INSERT ON orders WHEN new.id = 'spoilt' BEGIN SELECT raise(ABORT, 'No'); END"
    )
    expect([await call("PUT", "/orders/spoilt", order), await call("PUT", "/orders/1", order)]).toEqual([500, 202])
    await reaches("1", { status: "unpaid", steps: { paid: "timed_out", reverse: "completed" } })
    expect([ledger("1"), await get("/customers/c-17/orders")]).toEqual([[900, -900], ["1"]])
    await service.logs(": 1 unpaid")
    expect(await service.kill("SIGTERM")).toEqual([0, null])
  })
})
