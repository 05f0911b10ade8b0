import { type InvalidValue, type ReceiveTimeout, Reducer, Swarm, type SwarmStore, Tool } from "@effect-swarm/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { z } from "zod"
import { expectType, needs } from "./expect.js"

class Declined extends Schema.TaggedError<Declined>()("Declined", { code: Schema.Number }) {}
class Billing extends Context.Tag("Billing")<Billing, { readonly charge: Effect.Effect<Date, Declined> }>() {}

const Shipping = Swarm.define({
  name: "shipping",
  context: Schema.Struct({ depot: Schema.String }),
  reducers: { pack: { output: Schema.BigInt, execute: () => 9n } }
})
const pack = Shipping.task({ id: "pack", reducer: "pack" })
const charge = Effect.flatMap(Billing, (billing) => billing.charge)

const fulfil = Reducer.make({
  execute: (_, { receive, runChild, sleep, step }) =>
    Effect.gen(function* () {
      const charged = step("charge", () => charge, { output: Schema.Date, error: Declined })
      expectType<Date | number>()(yield* Effect.catchTag(charged, "Declined", ({ code }) => Effect.succeed(code)))
      expectType<number | null>()(yield* step("find", async () => [1].find(Boolean)))
      expectType<unknown>()(yield* receive("any"))
      const paid = receive("paid", { schema: z.object({ cents: z.number() }), timeout: "3 days" })
      expectType<{ cents: number }>()(yield* paid)
      const failure: ReceiveTimeout | InvalidValue | { _tag: "InvalidInput" } = yield* Effect.flip(paid)
      yield* sleep(failure._tag, new Date())
      const shipped = yield* runChild("ship", Shipping, { tasks: [pack], context: { depot: "" } })
      expectType<bigint | undefined>()(Swarm.outputOf(shipped, pack))

      // @ts-expect-error the result is not what the Schema takes
      yield* step("wrong", () => "now", { output: Schema.Date })
      const bare = step("bare", () => Effect.fail(new Declined({ code: 1 })))
      // @ts-expect-error a failure with no Schema has lost its fields
      yield* Effect.catchTag(bare, "Declined", (lost) => Effect.succeed(lost.code))
      // @ts-expect-error the child needs its context
      yield* runChild("bare", Shipping, { tasks: [pack] })
      // @ts-expect-error the child has no such binding
      yield* runChild("other", Shipping, { tasks: [{ id: "a", reducer: "pak" }], context: { depot: "" } })
    })
})

const Orders = Swarm.define({ name: "orders", reducers: { fulfil } })
expectType<SwarmStore.SwarmStore | Billing>()(needs(Orders.layer))
expectType<SwarmStore.SwarmStore>()(needs(Orders.layerClientOnly))

const Settling = Swarm.define({
  name: "settling",
  onSettled: ({ run }, { idempotencyKey }) => Effect.as(charge, run.runId + idempotencyKey),
  reducers: { pack: { execute: (_, { attempt }) => attempt } }
})
expectType<SwarmStore.SwarmStore | Billing>()(needs(Settling.layer))
expectType<number | undefined>()(Swarm.outputOf({} as Swarm.SnapshotOf<typeof Settling>, "pack", "t"))

export const Again = Swarm.define({
  name: "again",
  reducers: { pack: { execute: () => 1 } },
  onSettled: ({ run }) => Effect.flatMap(Again, (again) => again.list({ scope: run.scope }))
})

expectType<SwarmStore.SwarmStore>()(needs(Again.layer))

export const waiting = Tool.make({
  description: "",
  execute: async (_, { receive }) =>
    expectType<string | null>()(await receive("answer", { schema: Schema.String }).catch(() => null))
})

export const nightly = Effect.flatMap(Shipping, (shipping) => {
  const schedule = { scope: "", scheduleId: "", cron: "@daily", tasks: [pack] }
  // @ts-expect-error a tick's run needs its context
  shipping.schedule(schedule)
  return shipping.schedule({ ...schedule, context: { depot: "" } })
})
