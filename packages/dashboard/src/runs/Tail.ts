import { InvalidInput, type RunEvent, SwarmStore } from "@effect-swarm/core"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { Backend } from "./Backend.ts"
import * as Journal from "./Journal.ts"

const pageSize = 1000

/** Notices only shorten this wait. */
const poll = 500

/** After this many empty looks, a comment keeps proxies from closing the connection. */
const patience = 30

/** Lets a busy run's commits gather, so that each reader costs the store a bounded number of reads a second. */
const pause = 20

const frameOf = (event: RunEvent) => `id: ${event.sequence}\ndata: ${JSON.stringify(event)}\n\n`

/** Reads a page only when the client has taken the last, so a slow one costs a page of memory. */
const frames = Effect.fnUntraced(function* (store: SwarmStore.SwarmStore, run: SwarmStore.RunHead, from: number) {
  const changed = yield* Effect.makeLatch()
  yield* store.watch(run, "commit", () => changed.unsafeOpen())
  const next = Effect.fnUntraced(function* (after: number) {
    for (let looks = 0; looks < patience; looks++) {
      yield* changed.close
      const head = yield* store.head(run)
      if (head.uid !== run.uid) return Option.none()
      if (head.sequence > after) {
        const events = yield* Journal.read(store, head, after, pageSize)
        return Option.some([events.map(frameOf).join(""), after + events.length] as const)
      }
      if (SwarmStore.isFinished(head.status)) return Option.none()
      yield* Effect.zipRight(Effect.timeoutOption(changed.await, poll), Effect.sleep(pause))
    }
    return Option.some([":\n\n", after] as const)
  })
  return Stream.unfoldEffect(from, (after) => Effect.zipRight(Effect.sleep(0), next(after)))
})

export const lastEventId = (header: string | undefined): Effect.Effect<number | undefined, InvalidInput> =>
  /^\d{0,15}$/.test(header ?? "")
    ? Effect.succeed(header ? Number(header) : undefined)
    : new InvalidInput({ message: "Last-Event-ID must be the sequence of an event." })

/** The events after `after`, as server-sent events. Past a finished run's end it is 204, which stops an `EventSource`. */
export const respond = Effect.fnUntraced(function* (
  { closed, store }: Backend,
  head: SwarmStore.RunHead,
  after: number
) {
  yield* Journal.checkPosition(head, after)
  if (SwarmStore.isFinished(head.status) && after === head.sequence) return HttpServerResponse.empty()
  // Once the stream has begun, a failure can only end it. The client reconnects, and learns the reason from this read.
  yield* Journal.read(store, head, after, pageSize)
  const stream = Stream.unwrapScoped(frames(store, head, after)).pipe(
    Stream.catchAll(() => Stream.empty),
    Stream.interruptWhen(closed)
  )
  return HttpServerResponse.stream(Stream.encodeText(Stream.concat(Stream.make("retry: 1000\n\n"), stream)), {
    contentType: "text/event-stream",
    headers: { "x-accel-buffering": "no" }
  })
})
