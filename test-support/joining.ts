import { Swarm, SwarmStore, Worker } from "@effect-swarm/core"
import type { SqlClient } from "@effect/sql/SqlClient"
import { expect, it } from "@effect/vitest"
import { Context, Deferred, Effect, Fiber, Layer, Runtime, type Scope } from "effect"
import { newRun } from "./stores.ts"

export interface Shared {
  readonly store: SwarmStore.SwarmStore
  /** The client that the store uses. */
  readonly sql: SqlClient
  /** Another client of the same database. */
  readonly other: SqlClient
}

const unleased = () => ({ ...newRun(), lease: null, events: [{ data: "1", body: "2" }] })

/** Makes the call as core does: in a fiber that is no child of the caller's, with its context and fiber refs. */
const detached = <A, E>(call: Effect.Effect<A, E>) =>
  Effect.flatMap(Effect.runtime<never>(), (runtime) => Effect.flatten(Runtime.runFork(runtime, call).await))

/** The tests of `joinTransaction`, for a store that is new each time. */
export const testJoining = (open: Effect.Effect<Shared, unknown, Scope.Scope>) => {
  const test = (
    name: string,
    body: (shared: Shared & ReturnType<typeof helpersOf>) => Effect.fn.Return<void, unknown, Scope.Scope>
  ) =>
    it.scopedLive(name, () =>
      Effect.flatMap(open, (shared) => Effect.gen(() => body({ ...shared, ...helpersOf(shared) })))
    )

  const helpersOf = ({ sql, store }: Shared) => ({
    create: (run: SwarmStore.Creation) =>
      store.joinTransaction((isJoined) => Effect.as(detached(store.create(run)), isJoined)),
    stored: Effect.map(store.list({ limit: 100 }), (heads) => heads.map(({ runId }) => runId).toSorted()),
    rolledBack: <A, E>(body: Effect.Effect<A, E>) =>
      sql.withTransaction(Effect.zipRight(body, Effect.fail("undo"))).pipe(
        Effect.catchIf(
          (error) => error === "undo",
          () => Effect.void
        )
      )
  })

  test("a run is read inside its transaction, and is gone after a rollback", function* ({ rolledBack, store, stored }) {
    const run = unleased()
    const origin = { ...run.origin, labels: { a: "b" } }
    const calls = Effect.all([
      store.create({ ...run, origin }),
      store.head(origin),
      store.events(origin, 0, 9),
      store.bodies(origin, [1]),
      store.checkpointParts(origin, ["a"])
    ])
    const joined = store.joinTransaction(() => detached(calls))
    yield* rolledBack(
      Effect.map(joined, (read) => expect(read).toMatchObject([undefined, origin, ["1"], ["2"], [undefined]]))
    )
    expect(yield* stored).toEqual([])
  })

  test("a queue admits a transaction's run by the time that it is taken", function* ({ create, sql, store }) {
    const runs = [unleased(), unleased()].map((run) => ({
      ...run,
      origin: { ...run.origin, queue: { key: "a", concurrency: 1 } }
    }))
    yield* sql.withTransaction(Effect.forEach(runs, create))
    const heads = yield* Effect.forEach(runs, ({ origin }) => store.acquire(origin, newRun().lease))
    expect(heads.map(({ awaitsTurn }) => awaitsTurn)).toEqual([false, true])
  })

  test("a savepoint that is rolled back takes only its own run", function* ({ create, rolledBack, sql, stored }) {
    const [before, undone, nested] = [newRun("before"), newRun("undone"), newRun("nested")]
    yield* sql.withTransaction(
      Effect.all([create(before), rolledBack(create(undone)), sql.withTransaction(create(nested))])
    )
    expect(yield* stored).toEqual(["before", "nested"])
  })

  test("a refusal leaves the transaction usable", function* ({ create, sql, store, stored }) {
    yield* store.create(newRun("taken"))
    const refusals = Effect.all([
      Effect.flip(create(newRun("taken"))),
      Effect.flip(store.joinTransaction(() => store.head(newRun().origin)))
    ])
    const errors = yield* sql.withTransaction(Effect.zipLeft(refusals, create(newRun("next"))))
    expect(errors).toMatchObject([{ _tag: "RunExists" }, { _tag: "RunNotFound" }])
    expect(yield* stored).toEqual(["next", "taken"])
  })

  test("fifty transactions at once each create a run, beside a worker that hears of them", function* (shared) {
    const { create, rolledBack, sql, store } = shared
    const [notice, claimed] = [yield* Effect.makeLatch(), new Set<string>()]
    yield* store.watchDue(() => notice.unsafeOpen())
    const claim = Effect.map(store.claim(["[]"], newRun().lease, 50), (heads) =>
      heads.forEach(({ uid }) => claimed.add(uid))
    )
    const work = Effect.all([notice.await, notice.close, claim])
    const worker = yield* Effect.fork(Effect.repeat(work, { until: () => claimed.size >= 50 }))
    const [kept, undone] = [Array.from({ length: 50 }, unleased), Array.from({ length: 10 }, unleased)]
    const transactions = [
      ...undone.map((run) => rolledBack(create(run))),
      ...kept.map((run) => Effect.map(sql.withTransaction(create(run)), (isJoined) => expect(isJoined).toBe(true)))
    ]
    yield* Effect.all(transactions, { concurrency: "unbounded" })
    yield* Fiber.join(worker)
    expect(claimed).toEqual(new Set(kept.map(({ origin }) => origin.uid)))
  })

  test("fifty transactions at once enqueue, and only the runs that commit are heard of and driven", function* (shared) {
    const { rolledBack, sql, store, stored } = shared
    const [ran, heard]: [Array<string>, Array<string>] = [[], []]
    const Orders = Swarm.define({
      name: "orders",
      pollInterval: "1 hour",
      reducers: { r: { execute: (_, { runId }) => void ran.push(runId) } },
      onEvent: (event, { runId }) => void (event.type === "run.started" && heard.push(runId))
    })
    const layers = Layer.provide(
      Layer.merge(Worker.layer(Orders), Orders.layer),
      Layer.succeed(SwarmStore.SwarmStore, store)
    )
    const ids = Array.from({ length: 60 }, (_, at) => `order-${at}`)
    const kept = ids.slice(10).toSorted()
    yield* Effect.scoped(
      Effect.gen(function* () {
        const orders = Context.get(yield* Layer.build(layers), Orders)
        const enqueue = (runId: string) =>
          orders.enqueue({ scope: "s", runId, ifExists: "resume", tasks: [{ id: "t", reducer: "r" }] })
        const transactions = ids.map((runId) =>
          kept.includes(runId)
            ? Effect.flatMap(sql.withTransaction(Effect.zipRight(enqueue(runId), enqueue(runId))), (run) => run.result)
            : rolledBack(enqueue(runId))
        )
        yield* Effect.all(transactions, { concurrency: "unbounded" })
      })
    )
    expect([yield* stored, ran.toSorted(), heard.toSorted()]).toEqual([kept, kept, kept])
  })

  test("the due notice waits for the commit", function* ({ create, sql, store }) {
    const heard = yield* Effect.makeLatch()
    let count = 0
    yield* store.watchDue(() => void (count++, heard.unsafeOpen()))
    const more = Effect.all([create(unleased()), Effect.yieldNow(), sql`SELECT 1`])
    expect(yield* sql.withTransaction(Effect.map(more, () => count))).toBe(0)
    yield* heard.await
  })

  test("no transaction, or another client's, is not joined", function* ({ create, other, stored }) {
    expect(yield* create(newRun("outside"))).toBe(false)
    const undone = other.withTransaction(Effect.flatMap(create(newRun("beside")), Effect.fail))
    expect(yield* Effect.flip(undone)).toBe(false)
    expect(yield* stored).toEqual(["beside", "outside"])
  })

  test("a fiber that outlives the joined call no longer joins", function* ({ rolledBack, store, stored }) {
    const [go, forked] = [yield* Effect.makeLatch(), yield* Deferred.make<Fiber.RuntimeFiber<void, unknown>>()]
    const late = store.joinTransaction(() => Effect.forkDaemon(go.whenOpen(store.create(newRun("late")))))
    yield* rolledBack(Effect.all([Effect.intoDeferred(late, forked), go.open, Effect.yieldNow(), Effect.yieldNow()]))
    yield* Effect.flatMap(forked, Fiber.join)
    expect(yield* stored).toEqual(["late"])
  })
}
