import type { RunEvent } from "@effect-swarm/core"
import type { Evidence } from "./Evidence.ts"
import { killsOf } from "./Isolation.ts"
import { effectsOf, only } from "./Ledger.ts"
import { permitsOf } from "./Permits.ts"

export type Column = ReadonlyMap<string, number | string>

/** What the faults led to. A round in which they led to nothing proves nothing. */
export const outcomesOf = ({ journals, ledger }: Evidence): Column => {
  const events = journals.flatMap((journal) => journal.events)
  const count = (matches: (event: RunEvent, index: number) => boolean) => events.filter(matches).length
  const isReplay = (event?: RunEvent) => event?.type === "task.requeued" && event.reason === "replay"
  const isCrash = (event?: RunEvent) => isReplay(event) || event?.type === "task.interrupted"
  const errors = (call: string, tag: string) => only(ledger, "error").filter((it) => it.call === call && it.tag === tag)
  const acknowledged = only(ledger, "ack").flatMap(({ after, digests, runId }) =>
    digests.map((_, index) => `${runId} ${after + index}`)
  )
  const stoppedBy = (budget: string) =>
    count((event) => event.type === "task.failed" && event.error.message.includes(budget))
  const effects = effectsOf(ledger)
  const [kills, permits] = [killsOf(ledger), permitsOf(ledger)]
  return new Map([
    ["runs", journals.length],
    ["events", events.length],
    ["unsafe effects", effects.filter(({ safe }) => !safe).length],
    [
      "takeovers with tasks in flight",
      count(({ type }, index) => type === "run.resumed" && isCrash(events[index + 1]))
    ],
    ["stale commits refused", errors("commit", "LeaseLost").length],
    ["stale renewals refused", errors("renew", "LeaseLost").length],
    ["tries at a commit that got no reply or failed", errors("commit", "StoreError").length],
    ["events stored, and never acknowledged", events.length - new Set(acknowledged).size],
    [
      "tries at a commit on a full disk",
      errors("commit", "StoreError").filter(({ message }) => message.includes("disk is full")).length
    ],
    ["workers killed by a run", kills.length],
    ["runs cut off beside it", kills.flatMap(({ bystanders }) => bystanders).length],
    ["processes with the wrong time", only(ledger, "process").filter(({ skew }) => skew !== 0).length],
    ["permits", permits.length],
    ["permits that ran out", permits.filter(({ deadline, to }) => deadline < to).length],
    [
      "waits for a limit that were journaled",
      count((event) => event.type === "permit.awaited" || (event.type === "task.parked" && event.ticket !== undefined))
    ],
    ["runs in a queue", count((event) => event.type === "run.started" && event.queue !== undefined)],
    ["runs that a drill had to spare", only(ledger, "drill").flatMap(({ spared }) => spared).length],
    ["safe tasks replayed", count(isReplay)],
    [
      "starts that no runner or permit followed",
      count((event) => event.type === "task.requeued" && event.reason === "unclaimed")
    ],
    ["tasks that needed reconciliation", count(({ type }) => type === "task.interrupted")],
    ["steps finished", count(({ type }) => type === "step.finished")],
    [
      "steps that were in doubt",
      count(
        (event) =>
          /^tool\.(supplied|authorised)/.test(event.type) &&
          "toolCallId" in event &&
          event.toolCallId.startsWith("step_")
      )
    ],
    ["handlers parked", count((event) => event.type === "task.parked" && !event.ticket)],
    ["values received", count((event) => event.type === "wait.ended" && event.value !== undefined)],
    ["children", count(({ type }) => type === "child.requested")],
    ["ticks with a run", count(({ type }) => type === "schedule.fired")],
    [
      "ticks skipped",
      events.reduce((sum, event) => sum + (event.type === "schedule.skipped" ? (event.count ?? 0) : 0), 0)
    ],
    ["uncertain calls given a result", count(({ type }) => type === "tool.supplied")],
    ["uncertain calls run again", count(({ type }) => type === "tool.authorised")],
    ["late effects of voided attempts", only(ledger, "effect").length - effects.length],
    ["approvals answered", count(({ type }) => type === "approval.answered")],
    ["tasks stopped by their run's budget", stoppedBy("The run's budget")],
    ["tasks stopped by a shared budget", stoppedBy("The shared budget")]
  ])
}

/** A Markdown table with a column for each store. */
export const table = (title: string, columns: ReadonlyArray<readonly [string, Column]>): string => {
  const names = [...new Set(columns.flatMap(([, column]) => [...column.keys()]))]
  const width = Math.max(...names.map(({ length }) => length), title.length)
  const row = (name: string, cells: ReadonlyArray<number | string>) =>
    `| ${[name.padEnd(width), ...cells.map((cell) => cell.toLocaleString("en-US").padStart(8))].join(" | ")} |`
  return [
    row(
      title,
      columns.map(([store]) => store)
    ),
    row(
      "-".repeat(width),
      columns.map(() => "-------:")
    ),
    ...names.map((name) =>
      row(
        name,
        columns.map(([, column]) => column.get(name) ?? "")
      )
    )
  ].join("\n")
}
