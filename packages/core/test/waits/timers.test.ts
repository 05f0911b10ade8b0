import { expect } from "@effect/vitest"
import { Effect, Fiber, Option, Schedule } from "effect"
import { key, pass, reducing, test } from "./support.ts"

/** Acts on whether `work` was in time, and then parks, so that a later pass has to take the same branch. */
const branching = (done, work, limit) => (_, context) =>
  Effect.gen(function* () {
    const branch = Option.isSome(yield* Effect.timeoutOption(work(context), limit)) ? "ship" : "refund"
    yield* context.step(branch, () => done.push(branch))
    yield* context.sleep("later", "1 minute")
    return branch
  })

for (const [takes, branch] of [
  [500, "refund"],
  [100, "ship"]
]) {
  test(`Effect.timeout around a step of ${takes} ms takes one branch on every pass`, function* () {
    const done = []
    const swarm = yield* reducing(branching(done, ({ step }) => step("quote", () => Effect.sleep(takes)), 200))
    yield* Effect.all([swarm.start(), pass(200), pass(300), pass(2000)])
    expect([(yield* swarm.after(pass("1 minute"))).result.output, done]).toEqual([branch, [branch]])
    expect(yield* swarm.journal("wait.started")).toHaveLength(branch === "ship" ? 1 : 2)
  })
}

for (const [isLate, branch] of [
  [true, "refund"],
  [false, "ship"]
]) {
  test(`Effect.timeout around a receive holds through parking and a crash, for a value that is ${isLate ? "late" : "in time"}`, function* () {
    const done = []
    const execute = branching(done, ({ receive }) => receive("paid"), "30 days")
    const first = yield* reducing(execute)
    yield* Effect.all([first.start(), pass(1000)])
    expect(yield* first.after(pass(1000))).toMatchObject({ status: "waiting", wakeAt: 30 * 86_400_000 })
    yield* first.crash
    const second = yield* reducing(execute)
    yield* Effect.all([pass(isLate ? "30 days" : "29 days"), second.recover(), pass(), second.send(key, "paid", 1)])
    yield* Effect.all([pass(), pass(2000), pass("1 minute")])
    expect([(yield* second.task()).result.output, done]).toEqual([branch, [branch]])
  })
}

for (const [change, before, after] of [
  ["removes the step before", ["first"], []],
  ["adds a step before", [], ["first"]]
]) {
  test(`a timeout that has fired holds when a deploy ${change} it`, function* () {
    const done = []
    const timed = branching(
      done,
      ({ step }) =>
        Effect.zipRight(
          Effect.yieldNow(),
          step("quote", () => Effect.sleep(500))
        ),
      200
    )
    const withSteps = (names) => (results, context) =>
      Effect.zipRight(
        Effect.forEach(names, (name) => context.step(name, () => 1)),
        Effect.suspend(() => timed(results, context))
      )
    const old = yield* reducing(withSteps(before))
    yield* Effect.all([old.start(), pass(200), pass(300), pass(2000), old.crash])
    const swarm = yield* reducing(withSteps(after))
    yield* Effect.all([pass("1 minute"), swarm.recover(), pass(), pass(2000), pass("1 minute")])
    expect([(yield* swarm.task()).result.output, done]).toEqual(["refund", ["refund"]])
  })
}

test("a task's retry waits again for a step that its timer had given up on", function* () {
  const slow = (_, { step }) =>
    Effect.timeout(
      step("quote", () => Effect.as(Effect.sleep(300), 7)),
      200
    )
  const swarm = yield* reducing(slow, { retry: { attempts: 2, delay: 0 } }, { drainGrace: 1000 })
  yield* Effect.all([swarm.start(), pass(200), pass(100)])
  expect((yield* swarm.after(pass())).result.output).toBe(7)
})

test("a timer that is alone, or inside a step, is not on record", function* () {
  const swarm = yield* reducing((_, { step }) =>
    Effect.all([step("a", () => Effect.sleep(10)), Effect.uninterruptible(Effect.sleep(10)), step("b", () => 1)], {
      discard: true
    })
  )
  yield* Effect.all([swarm.start(), pass(10), pass(10)])
  expect([(yield* swarm.task()).status, yield* swarm.journal("wait")]).toEqual(["completed", []])
})

test("parking waits for a timer that can't be interrupted, which then runs again like any code between steps", function* () {
  const swarm = yield* reducing((_, { receive }) =>
    Effect.all([Effect.uninterruptible(Effect.as(Effect.sleep(5000), 1)), receive("go")], { concurrency: 2 })
  )
  yield* Effect.all([swarm.start(), pass(1000), pass(1000), swarm.send(key, "go", 2), pass(3000)])
  expect((yield* swarm.after(pass(5000))).result.output).toEqual([1, 2])
})

test("a fiber that outlives its handler's pass keeps its own time", function* () {
  let background
  const swarm = yield* reducing((_, { receive }) =>
    Effect.gen(function* () {
      background = yield* Effect.forkDaemon(
        Effect.repeat(
          Effect.void,
          Schedule.addDelay(Schedule.recurs(2), () => 5000)
        )
      )
      yield* receive("never")
    })
  )
  yield* Effect.all([swarm.start(), pass(1000), pass(1000), swarm.cancel(key), pass(3000), pass(5000)])
  expect(yield* Fiber.join(background)).toBe(2)
})
