import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Flags from "../flags/Flags.ts"
import * as RunId from "../flags/RunId.ts"
import * as Advice from "../reports/Advice.ts"
import * as LeftOut from "../reports/LeftOut.ts"
import * as StoredRuns from "../stores/StoredRuns.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = { ...RunId.flags, scope: Flags.anyScope }

export const command = Command.make("approvals", flags, (input) =>
  StoredRuns.withRuns(input, (stored) =>
    Effect.gen(function* () {
      const key = yield* RunId.given(input)
      const everywhere = StoredRuns.firstOf(Infinity, (paging) =>
        stored.pendingApprovals({ ...StoredRuns.inScope(input.scope), ...paging })
      )
      const { items, unreadable } = key
        ? { items: yield* StoredRuns.pendingApprovals(stored, key), unreadable: [] }
        : yield* everywhere
      const blocks = items.map((item) => [
        Screen.oneLine(`Run ${item.runId}, in the scope ${item.scope}`),
        ...Advice.approval(input, item, item.taskId, item)
      ])
      const text = blocks.map((block) => block.join("\n")).join("\n\n")
      yield* Screen.report(input.json, items, [text || "No call waits for approval."])
      yield* LeftOut.note(unreadable)
    })
  )
)
