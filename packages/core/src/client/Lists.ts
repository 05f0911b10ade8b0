import * as Effect from "effect/Effect"
import { Limits } from "../domain/Limits.ts"
import { keyOf } from "../domain/Run.ts"
import { type RunHead, SwarmStore } from "../ports/SwarmStore.ts"
import { Owner } from "../scheduler/Owner.ts"
import { rideOut } from "../services/Outages.ts"
import { findHeads } from "../services/Search.ts"
import { summaryOf } from "../services/Summaries.ts"
import * as Value from "../values/Value.ts"
import * as Arguments from "./Arguments.ts"
import type { ApprovalsOptions, InboxItem, ListOptions } from "./RunsTypes.ts"
import { entriesOf, foldAt } from "./Snapshots.ts"

const cursorAfter = ({ createdAt, uid }: RunHead) => `${createdAt}-${uid}`

const positionOf = (cursor: string | undefined) => {
  if (cursor === undefined) return Effect.succeed(undefined)
  const [, createdAt, uid] = /^(\d{1,16})-([\da-f]{32})$/.exec(cursor) ?? []
  return uid === undefined ? Arguments.badCursor(cursor) : Effect.succeed({ createdAt: Number(createdAt), uid })
}

const pageOfHeads = Effect.fnUntraced(function* (given: ListOptions | undefined, attention?: true) {
  const [store, owner] = [yield* SwarmStore, yield* Owner]
  const { cursor, definition = owner.definition?.name, limit = 100, search, ...filter } = yield* Arguments.list(given)
  const after = yield* positionOf(cursor)
  const query = { ...filter, definition, attention, after, limit: limit + 1 }
  const found = yield* findHeads((page) => rideOut(() => store.list(page)), query, search, owner.facets)
  const last = found.length > limit ? found[limit - 1] : undefined
  return { heads: found.slice(0, limit), next: last ? { cursor: cursorAfter(last) } : {} }
})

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
      [...unfinished.values()].filter(({ attempt, plan }) => attempt > 0 && "agent" in plan)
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
    const { heads, next } = yield* pageOfHeads({ ...options, cursor }, true)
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
