import { Journal, SwarmStore } from "@effect-swarm/core"
import { isDue, summaryOf as storedSummaryOf } from "@effect-swarm/core/internal"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { QueuedRequest } from "../contract/Replies.ts"
import type { Backend } from "./Backend.ts"

const decodeTag = Schema.decodeOption(
  Schema.parseJson(Schema.Struct({ _tag: Schema.compose(Schema.Lowercase, QueuedRequest, { strict: false }) }))
)

const kindOf = ({ data }: SwarmStore.StoredRequest) => Option.getOrUndefined(decodeTag(data))?._tag ?? "other"

/** Where a run stands, from its head and its inbox. */
export const summaryOf = Effect.fnUntraced(function* ({ facets, journal }: Backend, head: SwarmStore.RunHead) {
  const summary = yield* Effect.provideService(storedSummaryOf(head, facets), Journal.Journal, journal)
  const requests = head.hasRequests ? yield* journal.inbox(head) : []
  return {
    ...summary,
    uid: head.uid,
    due: isDue(head, yield* Clock.currentTimeMillis),
    settled: SwarmStore.isSettled(head),
    queued: [...new Set(requests.map(kindOf))]
  }
})
