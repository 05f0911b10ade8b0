import * as Effect from "effect/Effect"
import { Limits } from "../domain/Limits.ts"
import { keyOf } from "../domain/Run.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { Owner } from "../scheduler/Owner.ts"
import { summaryOf } from "../services/Summaries.ts"
import * as Value from "../values/Value.ts"
import { cursorAfter, pageOfHeads } from "./Pages.ts"
import type { ApprovalsOptions, InboxItem, ListOptions } from "./RunsTypes.ts"
import { entriesOf, foldAt } from "./Snapshots.ts"

export const list = Effect.fnUntraced(function* (options?: ListOptions) {
  const [{ heads, next }, { facets }] = [yield* pageOfHeads(options), yield* Owner]
  const items = yield* Effect.forEach(heads, (head) =>
    Effect.catchTag(summaryOf(head, facets), "RunNotFound", () => Effect.succeed([]))
  )
  return { items: items.flat(), ...next }
})

const approvalsOf = Effect.fnUntraced(
  function* (head: RunHead) {
    const folded = { ...(yield* foldAt(head)), definition: undefined }
    const entries = yield* entriesOf(folded, ({ unfinished }) =>
      [...unfinished.values()].filter(({ attempt }) => attempt > 0)
    )
    return entries.flatMap(({ pendingApprovals = [], task }) =>
      pendingApprovals.map((approval): InboxItem => ({ ...keyOf(head), taskId: task.id, ...approval }))
    )
  },
  Effect.catchTag("RunNotFound", () => Effect.succeed([]))
)

export const pendingApprovals = Effect.fnUntraced(function* (options?: ApprovalsOptions) {
  // A run may wait for a person for other reasons, so a page of runs may hold no approval.
  for (let cursor = options?.cursor; ;) {
    const { heads, next } = yield* pageOfHeads({ ...options, cursor }, { attention: true })
    const items: Array<InboxItem> = []
    let size = 0
    for (const head of heads) {
      for (const item of yield* approvalsOf(head)) {
        items.push(item)
        size += Value.encode(item.arguments, "arguments", Infinity).size
      }
      if (size > Limits.valueBytes && head !== heads.at(-1)) return { items, cursor: cursorAfter(head) }
    }
    if (items.length > 0 || next.cursor === undefined) return { items, ...next }
    cursor = next.cursor
  }
})
