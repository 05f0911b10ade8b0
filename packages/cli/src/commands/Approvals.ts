import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Flags from "../flags/Flags.ts"
import * as RunId from "../flags/RunId.ts"
import * as Advice from "../reports/Advice.ts"
import * as StoredRuns from "../stores/StoredRuns.ts"
import * as Screen from "../terminal/Screen.ts"

const flags = { ...RunId.flags, scope: Flags.anyScope }

export const command = Command.make("approvals", flags, (input) =>
  StoredRuns.withRuns(input, (stored) =>
    Effect.gen(function* () {
      const key = yield* RunId.given(input)
      const everywhere = StoredRuns.allOf((cursor) =>
        stored.pendingApprovals({ ...StoredRuns.inScope(input.scope), cursor })
      )
      const items = key ? yield* StoredRuns.pendingApprovals(stored, key) : [...(yield* Stream.runCollect(everywhere))]
      const blocks = items.map((item) => [
        Screen.oneLine(`Run ${item.runId}, in the scope ${item.scope}`),
        ...Advice.approval(input, item, item.taskId, item)
      ])
      const text = blocks.map((block) => block.join("\n")).join("\n\n")
      yield* Screen.report(input.json, items, [text || "No call waits for approval."])
    })
  )
)
