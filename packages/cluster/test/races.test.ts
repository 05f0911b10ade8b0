// Orders of messages that real processes meet only by chance, played to one end of a link at a time.
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, TestClock } from "effect"
import { relay } from "../src/driver/Relay.ts"
import { DriverLink } from "../src/runner/DriverLink.ts"
import { Sender } from "../src/wire/Transport.ts"

const attempt = { run: { scope: "s", runId: "r", uid: "u" }, taskId: "t", results: [] }
const settle = TestClock.adjust(0)

/** A driver's end, whose port admits everything. */
const driverEnd = Effect.gen(function* () {
  const posted = []
  let listener
  const link = { send: () => {}, listen: (given) => ((listener = given), 1) }
  const port = {
    abort: { grace: 0, signal: AbortSignal.abort() },
    post: (move) => Effect.sync(() => void posted.push(move)),
    ask: () => Effect.succeed({ _tag: "Admitted", sequence: 7 }),
    bodies: () => Effect.succeed([])
  }
  const fiber = yield* Effect.fork(relay({ link, host: 0, driver: 1, release: () => {} }, attempt, port))
  yield* settle
  return { fiber, posted, hear: (message) => Effect.suspend(() => (listener({ id: 1, ...message }), settle)) }
})

it.effect("a model call whose admission crossed its withdrawal gives its reservation back", () =>
  Effect.gen(function* () {
    const { hear, posted } = yield* driverEnd
    yield* hear({ _tag: "Read", call: 1, sequences: [] })
    yield* hear({ _tag: "Ask", call: 2, move: { _tag: "Admit", draft: { event: { type: "model.called" } } } })
    yield* hear({ _tag: "Withdraw", call: 2 })
    yield* hear({ _tag: "End", outcome: "ended" })
    expect(posted).toMatchObject([{ draft: { event: { type: "model.failed", call: 7, cost: { modelCalls: 0 } } } }])
  })
)

it.effect("what an attempt reports as it is stopped still reaches its run", () =>
  Effect.gen(function* () {
    const { fiber, hear, posted } = yield* driverEnd
    yield* hear({ _tag: "Read", call: 1, sequences: [] })
    yield* Effect.zipRight(Fiber.interruptFork(fiber), settle)
    yield* hear({ _tag: "Post", move: "last words" })
    expect(fiber.unsafePoll()).toBeNull()
    yield* hear({ _tag: "End", outcome: "stopped" })
    yield* Fiber.await(fiber)
    expect(posted).toEqual(["last words"])
  })
)

/** A runner's end, with a timeout of a second and no timer to enforce it, as in a process that has just woken. */
const runnerEnd = Effect.gen(function* () {
  const [started, sender, slots] = [[], new Sender(), yield* Effect.makeSemaphore(10)]
  const host = { start: (given) => (started.push(given), { ended: Effect.succeed(true) }) }
  const admit = (attempt, done) => void Effect.runFork(Effect.map(attempt.run(slots), done))
  const link = new DriverLink({ hosts: [host], clock: yield* Effect.clock, admit }, 1000, 10)
  let sent = 0
  const hear = (message) =>
    Effect.suspend(() => {
      sender.send(message)
      return Effect.flatMap(sender.after(sent++), (slice) => (link.push(slice), settle))
    })
  return {
    started,
    offer: (id, driver) => hear({ _tag: "Offer", id, driver, host: 0, attempt }),
    grant: (id) => hear({ _tag: "Bodies", id, call: 1 })
  }
})

it.effect(
  "an attempt begins only once its claim is granted, and not if the grant comes after the link's deadline",
  () =>
    Effect.gen(function* () {
      const { grant, offer, started } = yield* runnerEnd
      yield* Effect.all([offer(1, 1), offer(2, 1)])
      expect(started).toHaveLength(0)
      yield* grant(1)
      expect(started).toHaveLength(1)
      yield* Effect.zipRight(TestClock.adjust(1000), grant(2))
      expect(started).toHaveLength(1)
    })
)

it.effect("the attempts of one driver share their run's object, and the next driver's don't", () =>
  Effect.gen(function* () {
    const { grant, offer, started } = yield* runnerEnd
    yield* Effect.all([offer(1, 1), offer(2, 1), offer(3, 2), grant(1), grant(2), grant(3)])
    expect(started[1].run).toBe(started[0].run)
    expect(started[2].run).not.toBe(started[0].run)
  })
)
