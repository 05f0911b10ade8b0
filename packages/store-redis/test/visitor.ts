// Node reads NODE_EXTRA_CA_CERTS only as it starts. For each URL, this prints "heard" after a notice, or the error.
import { SwarmStore } from "@effect-swarm/core"
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { newRun } from "../../../test-support/stores.ts"
import { RedisStore } from "../src/index.ts"

const visit = (url) =>
  Effect.gen(function* () {
    const open = Effect.map(Layer.build(RedisStore.layer({ url })), Context.get(SwarmStore.SwarmStore))
    const [store, other] = [yield* open, yield* open]
    const run = newRun()
    yield* store.create(run)
    const heard = yield* Deferred.make()
    yield* other.watch(run.origin, "request", () => Deferred.unsafeDone(heard, Effect.succeed("heard")))
    const send = Effect.suspend(() => store.send(run.origin, { id: crypto.randomUUID(), data: "{}" }))
    const change = Effect.zipRight(send, Effect.timeout(heard, 100))
    // On a busy machine, the subscription can come after the first change.
    return yield* Effect.retry(change, { while: ({ _tag }) => _tag === "TimeoutException", times: 100 })
  }).pipe(
    Effect.scoped,
    Effect.catchAll(({ message, transient }) => Effect.succeed({ message, transient }))
  )

console.log(JSON.stringify(await Effect.runPromise(Effect.forEach(process.argv.slice(2), visit))))
