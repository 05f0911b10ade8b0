import { expect, it } from "@effect/vitest"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { jsonLines, repository, until, workspace } from "../../../packages/cli/test/support.ts"

const desk = join(repository, "examples/refund-desk")
const ledger = ".swarm/refunds.jsonl"

it("a refund waits for approval from another process, and is paid once although its payer is killed", async (test) => {
  const { cwd, json, read, run, start } = workspace(test)
  const worker = start("worker", desk)
  const first = await run("run", desk, "--run-id", "ticket-1")
  expect(first.code).toBe(3)
  await until(() => worker.seen.stdout.includes("Working on"))
  await worker.kill("SIGKILL")
  expect(existsSync(join(cwd, ledger))).toBe(false)

  const [waiting] = await json("approvals")
  expect(waiting).toMatchObject({ tool: "refund", arguments: { orderId: "A-1001", cents: 4200 } })
  expect((await run("approve", "ticket-1", waiting.approvalId)).code).toBe(0)

  const payer = start("resume", desk)
  await until(() => read(ledger))
  await payer.kill("SIGKILL")

  const last = await run("resume", desk)
  expect(last).toMatchObject({ code: 0, stdout: expect.stringContaining("have refunded $42.00") })
  expect(jsonLines(read(ledger))).toEqual([{ key: waiting.approvalId, orderId: "A-1001", cents: 4200 }])
  const events = jsonLines((await run("events", "--json")).stdout)
  const refunds = events.filter(({ tool }) => tool === "refund").map(({ type }) => type)
  expect(refunds).toEqual(["approval.requested", "tool.started", "tool.started", "tool.finished"])
  expect(events[0].rules.budget).toEqual({ nanoUsd: 2e9 })
}, 120_000)

it("a denied refund pays nothing, and the customer is told why", async (test) => {
  const { cwd, paste, run } = workspace(test)
  const { stdout } = await run("run", desk, "A-1002")
  const denied = await paste(stdout, / deny /, (line) => `${line} --reason 'It was bought last year.'`)
  expect(denied).toMatchObject({ code: 0, stdout: expect.stringContaining("It was bought last year.") })
  expect(existsSync(join(cwd, ledger))).toBe(false)
})
