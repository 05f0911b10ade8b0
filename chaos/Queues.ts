import { groupBy } from "effect/Array"
import type { Evidence } from "./Evidence.ts"
import type { Entry } from "./Ledger.ts"

/** When a run first works, each run of its queue that has begun or is surely older, and is not finishing, is ahead of it. */
export const order = function* ({ journals, ledger }: Evidence): Iterable<string> {
  const lines = groupBy(
    ledger.map((entry, line) => ({ entry, line })),
    ({ entry }) => entry.runId ?? ""
  )
  const runs = journals.flatMap(({ order: { queue, runId } }) => {
    const first = (matches: (entry: Entry) => boolean) =>
      lines[runId]?.find(({ entry }) => matches(entry))?.line ?? Infinity
    const intent = (to: string) => first((entry) => entry.kind === "intent" && entry.to === to)
    const stored = first(({ kind }) => kind === "ack")
    const began = first(({ kind }) => kind === "enter" || kind === "effect")
    return queue ? [{ ...queue, runId, asked: intent("create"), stored, began, finished: intent("finish") }] : []
  })
  for (const run of runs.filter(({ began, finished }) => began < finished)) {
    const ahead = runs.filter(
      (it) => it.key === run.key && it.finished > run.began && (it.began < run.began || it.stored < run.asked)
    )
    if (ahead.length >= run.concurrency)
      yield `${run.runId} began in ${run.key} before the end of ${ahead.map(({ runId }) => runId).join(", ")}`
  }
}
