import { expect } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { z } from "zod"
import { gate, key, never, one, pass, processOf, reducing, test } from "./support.ts"

class Declined extends Schema.TaggedError<Declined>()("Declined", { code: Schema.Number }) {}

const reset = Object.assign(new Error("socket hang up"), { code: "ECONNRESET" })

const forms = {
  async:
    (count) =>
    async (_, { step }) => {
      for (let index = 0; index < count; index++) await step(`step ${index}`, async () => index)
    },
  Effect:
    (count) =>
    (_, { step }) =>
      Effect.forEach(Array.from({ length: count }), (_item, index) =>
        step(`step ${index}`, () => Effect.succeed(index))
      )
}

for (const [form, handlerOf] of Object.entries(forms)) {
  test(`a step of an ${form} handler takes one commit`, function* () {
    let commits = 0
    const count = (store) => ({ commit: (...args) => (commits++, store.commit(...args)) })
    const swarm = yield* processOf({ reducers: { r: { execute: handlerOf(20) } } }, count)
    yield* (yield* swarm.start()).result
    expect(commits).toBe(21)
  })
}

test("a crash between steps needs no person, unless the task spells out manual", function* () {
  const ran = []
  const execute =
    (hang) =>
    async (_, { step, taskId }) => {
      await step("charge", () => ran.push(taskId))
      return hang ? never() : "done"
    }
  const dying = yield* reducing(execute(true))
  yield* dying.start([...one, { id: "manual", reducer: "r", replay: "manual" }])
  yield* dying.crash
  const { tasks } = yield* (yield* (yield* reducing(execute(false))).resume(key)).result
  expect([tasks.map(({ status }) => status), ran]).toEqual([
    ["completed", "needs_reconciliation"],
    ["t", "manual"]
  ])
})

test("an idempotent step that was cut off runs again under its key, and an unsafe one only when asked", function* () {
  const keys = { safe: [], unsafe: [] }
  const execute =
    (work) =>
    (_, { step }) =>
      Promise.all(
        Object.keys(keys).map((name) =>
          step(name, ({ idempotencyKey }) => (keys[name].push(idempotencyKey), work()), { idempotent: name === "safe" })
        )
      )
  const dying = yield* reducing(execute(never))
  yield* dying.start()
  yield* dying.crash
  const swarm = yield* reducing(execute(() => 1))
  const [{ toolCallId, tool }, ...others] = (yield* swarm.after(swarm.resume(key))).uncertainCalls
  expect([tool, others, yield* swarm.steps(key, "t")]).toMatchObject([
    "unsafe",
    [],
    [{ status: "waiting" }, { status: "uncertain" }]
  ])
  expect((yield* swarm.after(swarm.resume({ ...key, retryToolCallIds: { t: [toolCallId] } }))).result.output).toEqual([
    1, 1
  ])
  expect(keys).toEqual({ safe: [keys.safe[0], keys.safe[0]], unsafe: [toolCallId, toolCallId] })
})

for (const [name, work, options] of [
  ["a broken connection", () => Promise.reject(reset), { retry: { attempts: 3 } }],
  ["a timeout", never, { timeout: 100 }]
]) {
  test(`${name} leaves a step uncertain, and no catch sees it`, function* () {
    let tries = 0
    const swarm = yield* reducing(async (_, { step }) => {
      try {
        return await step("charge", () => (tries++, work()), { ...options, output: Schema.Number })
      } catch {
        return "caught"
      }
    })
    yield* swarm.start()
    const { status, uncertainCalls } = yield* swarm.after(pass(100))
    expect([status, tries]).toEqual(["needs_reconciliation", 1])
    const give = (output) =>
      swarm.after(swarm.answer(key, { toolResults: { t: [{ toolCallId: uncertainCalls[0].toolCallId, output }] } }))
    expect((yield* give("five")).error.cause.message).toMatch(/The result that was given for step "charge"/)
    expect([(yield* give(5)).result.output, tries]).toEqual([5, 1])
  })
}

test("the first pass and a later one get the same stored results and failures", function* () {
  const passes = []
  const swarm = yield* reducing((_, { sleep, step }) =>
    Effect.gen(function* () {
      const results = [
        yield* step("nothing", () => {}),
        yield* step("parsed", () => "12", { output: z.string().transform(Number) }),
        yield* Effect.flip(step("typed", () => new Declined({ code: 51 }), { error: Declined })),
        yield* Effect.flip(step("thrown", () => Promise.reject(Object.assign(new TypeError("No."), { extra: 1 }))))
      ]
      passes.push(results)
      yield* sleep("nap", "1 minute")
    })
  )
  yield* swarm.start()
  yield* pass("1 minute")
  expect(passes).toHaveLength(2)
  for (const [nothing, parsed, typed, thrown] of passes) {
    expect([nothing, parsed, typed instanceof Declined, typed.code]).toEqual([null, 12, true, 51])
    expect([thrown instanceof Error, thrown._tag, thrown.message, thrown.extra]).toEqual([
      true,
      "TypeError",
      "No.",
      undefined
    ])
  }
})

test("a result that can't be stored fails the task, and no retry runs the step again", function* () {
  let ran = 0
  const swarm = yield* reducing((_, { step }) => step("charge", () => (ran++, { at: new Date() })), {
    retry: { attempts: 2, delay: 0 }
  })
  const { attempt, error } = yield* swarm.after(swarm.start())
  expect([attempt, ran, error._tag]).toEqual([2, 1, "InvalidValue"])
  expect(error.message).toMatch(/step "charge".*at.*Date/)
})

test("a step's retry waits parked, keeps its key and survives a crash", function* () {
  const tries = []
  const execute = (_, { step }) =>
    step(
      "fetch",
      ({ attempt, idempotencyKey }) => (tries.push([attempt, idempotencyKey]), attempt < 3 ? Effect.fail("no") : "ok"),
      {
        retry: { attempts: 3, delay: "10 seconds", factor: 1 }
      }
    )
  const dying = yield* reducing(execute)
  yield* dying.start()
  expect(yield* dying.after(pass(1000))).toMatchObject({ status: "waiting", waits: [{ name: "fetch", kind: "step" }] })
  yield* dying.crash
  const swarm = yield* reducing(execute)
  yield* swarm.resume(key)
  yield* pass(10_000)
  expect((yield* swarm.after(pass(10_000))).result.output).toBe("ok")
  expect(tries).toEqual([1, 2, 3].map((attempt) => [attempt, tries[0][1]]))
})

test("a task's retry runs a failed step again, unless the handler began something after seeing it", function* () {
  const ran = []
  const execute = async (_, { input: compensates, step, taskId }) => {
    await step("reserve", () => ran.push(`${taskId} reserves`))
    try {
      await step("charge", () => (ran.push(`${taskId} charges`), Promise.reject(new Error("Declined."))))
    } catch (error) {
      if (compensates) await step("release", () => ran.push(`${taskId} releases`))
      throw error
    }
  }
  const swarm = yield* reducing(execute, { retry: { attempts: 2, delay: 0 } })
  yield* (yield* swarm.start([
    { id: "a", reducer: "r", input: false },
    { id: "b", reducer: "r", input: true, after: ["a"] }
  ])).result
  expect(ran).toEqual(["a reserves", "a charges", "a charges", "b reserves", "b charges", "b releases"])
})

test("keys last through a retry, and change with a fresh start", function* () {
  const keys = { plain: [], fresh: [] }
  const swarm = yield* reducing((_, { idempotencyKey, step, taskId }) =>
    step("charge", (own) => (keys[taskId].push([idempotencyKey, own.idempotencyKey]), Effect.fail("no")))
  )
  const tasks = Object.keys(keys).map((id) => ({
    id,
    reducer: "r",
    retry: { attempts: 2, delay: 0, fresh: id === "fresh" }
  }))
  yield* (yield* swarm.start(tasks)).result
  expect(keys.plain[1]).toEqual(keys.plain[0])
  expect(new Set([keys.plain[0], ...keys.fresh].flat()).size).toBe(6)
})

test("steps are found by name, so code may change in between", function* () {
  const ran = []
  const codeOf =
    (names) =>
    async (_, { receive, step }) => {
      for (const name of names) await step(name, () => ran.push(name))
      return receive("go")
    }
  const old = yield* reducing(codeOf(["a", "gone", "b"]))
  yield* old.start()
  yield* old.crash
  const swarm = yield* reducing(codeOf(["new", "b", "a"]))
  expect((yield* swarm.after(swarm.send(key, "go", 1))).status).toBe("completed")
  expect(ran).toEqual(["a", "gone", "b", "new"])
})

test("a name that is used twice, or for another kind of thing, fails the task even if that is caught", function* () {
  const twice = yield* reducing(
    (_, { step }) =>
      Effect.ignore(
        Effect.replicateEffect(
          step("x", () => 1),
          2
        )
      ),
    { retry: { attempts: 3 } }
  )
  expect(yield* twice.after(twice.start())).toMatchObject({
    status: "failed",
    attempt: 1,
    error: { message: expect.stringMatching(/"x" is used twice/) }
  })
  yield* twice.delete(key)

  const old = yield* reducing((_, { sleep }) => sleep("x", 1500))
  yield* old.start()
  yield* old.crash
  const swarm = yield* reducing((_, { step }) => step("x", () => 1))
  yield* swarm.resume(key)
  expect((yield* swarm.after(pass(1500))).error.message).toMatch(
    /"x" is on record for a sleep, and is now used for a step/
  )
})

test("a step or a wait inside a step is refused, and one beside it is not", function* () {
  const released = gate()
  const refusal = (call) => call.then(null, ({ message }) => message)
  const swarm = yield* reducing(async (_, { sleep, step }) => {
    const slow = step("slow", () => released).then()
    const inner = [
      await refusal(step("at once", () => step("a", () => 1))),
      await refusal(step("later", async () => (await Promise.resolve(), await sleep("b", 1)))),
      await refusal(step("in an Effect", () => Effect.flatMap(Effect.yieldNow(), () => step("c", () => 1))))
    ]
    await step("beside", () => released.open())
    await slow
    return inner
  })
  expect((yield* swarm.after(swarm.start())).result.output).toEqual(
    Array(3).fill(expect.stringMatching(/can't have a step or a wait inside/))
  )
})

test("what takes effect with a task's output is refused inside a step, as a later pass would lose it", function* () {
  const ways = {
    spawn: ({ spawn }) => spawn([]),
    post: ({ post }) => Effect.sync(() => post({ text: "Found." })),
    offerClaims: async ({ offerClaims }) => (await Promise.resolve(), offerClaims("c", [])),
    freeClaims: ({ freeClaims }) => freeClaims("c")
  }
  const swarm = yield* reducing((_, context) =>
    context.step("inside", () => ways[context.taskId](context)).catch(() => null)
  )
  const { tasks } = yield* (yield* swarm.start(Object.keys(ways).map((id) => ({ id, reducer: "r" })))).result
  expect(tasks.map(({ error }) => error.message.split(" takes effect with")[0])).toEqual(Object.keys(ways))
})

test("a failure that its Schema keeps has no secrets", function* () {
  const error = Schema.Struct({ _tag: Schema.Literal("Down"), urls: Schema.Array(Schema.String) })
  const down = Effect.fail({ _tag: "Down", urls: ["postgres://app:hunter22@db/x"] })
  const swarm = yield* reducing((_, { step }) => Effect.flip(step("read", () => down, { error })))
  expect((yield* swarm.after(swarm.start())).result.output.urls).toEqual(["postgres://app:[redacted]@db/x"])
})

test("a result that is given for an uncertain step and doesn't fit says why it was not taken", function* () {
  const options = { output: Schema.Number, timeout: 5 }
  const swarm = yield* reducing((_, { step }) => step("charge", () => Effect.never, options))
  const [{ toolCallId }] = (yield* swarm.after(Effect.all([swarm.start(), pass(5)]))).uncertainCalls
  const { error } = yield* swarm.after(swarm.resume({ ...key, toolResults: { t: [{ toolCallId, output: "one" }] } }))
  expect(error.message).toMatch(/The result that was given for step "charge"/)
})

test("a step goes on to its end when one beside it fails", function* () {
  const slow = gate()
  const execute = (_, { step }) =>
    Effect.all([step("slow", () => slow), step("bad", () => Effect.fail(new Error("No.")))], { concurrency: 2 })
  const swarm = yield* reducing(execute, {}, { drainGrace: 5000 })
  expect((yield* swarm.after(swarm.start())).status).toBe("running")
  expect((yield* swarm.after(Effect.sync(slow.open))).status).toBe("failed")
  expect((yield* swarm.steps(key, "t")).map(({ status }) => status)).toEqual(["completed", "failed"])
})

test("a drain stops a handler at its next step", function* () {
  const [ran, second] = [[], gate()]
  const execute = async (_, { step }) => {
    for (const name of "abc") await step(name, () => (ran.push(name), name === "b" ? second : 0))
  }
  const swarm = yield* reducing(execute, {}, { drainGrace: 5000 })
  yield* Effect.zipRight(Effect.fork((yield* swarm.start()).drain()), pass())
  expect([(yield* swarm.after(Effect.sync(second.open))).status, ran]).toEqual(["pending", ["a", "b"]])
  expect([yield* swarm.after(swarm.resume(key)), ran]).toMatchObject([{ status: "completed", attempt: 1 }, [..."abc"]])
})

test("a rerun keeps the steps that finished, and a fork's edited task forgets them", function* () {
  const ran = []
  const swarm = yield* reducing(async (_, { input, step }) => {
    await step("reserve", () => ran.push(`reserve ${input}`))
    await step("charge", () => (ran.push(`charge ${input}`) === 2 ? Effect.fail("no") : 1))
  })
  yield* (yield* swarm.start([{ ...one[0], input: "a" }])).result
  expect((yield* (yield* swarm.rerun(key)).result).run.status).toBe("completed")
  yield* (yield* swarm.fork(key, { edits: { t: { input: "b" } } })).result
  expect(ran).toEqual(["reserve a", "charge a", "charge a", "reserve b", "charge b"])
})

test("a step that was between two tries when its run was cancelled keeps its key and its count in a rerun", function* () {
  const tries = []
  const charge = ({ attempt, idempotencyKey }) => (tries.push([attempt, idempotencyKey]) === 1 ? Effect.fail("No.") : 1)
  const swarm = yield* reducing((_, { step }) => step("charge", charge, { retry: { attempts: 2, delay: "1 day" } }))
  yield* Effect.all([swarm.start(), swarm.cancel(key)])
  expect(yield* swarm.steps(key, "t")).toMatchObject([{ status: "failed" }])
  yield* (yield* swarm.rerun(key)).result
  expect(tries).toEqual([1, 2].map((attempt) => [attempt, tries[0][1]]))
})

test("a bad name or option is refused with the reason", function* () {
  const swarm = yield* reducing((_, { receive, runChild, sleep, step }) =>
    Effect.forEach(
      [
        step("", () => 1),
        step("a", 1),
        step("b", () => 1, { retries: 3 }),
        sleep("c", "soon"),
        sleep("d", new Date(NaN)),
        receive("e", { timeout: -1 }),
        runChild("f", {}, {})
      ],
      (call) => Effect.map(Effect.flip(call), ({ _tag, message }) => `${_tag} ${message}`)
    )
  )
  const expected = [
    /name of a step/,
    /"a".*run/,
    /"b".*retries/,
    /sleep "c"/,
    /sleep "d"/,
    /"e".*timeout/,
    /runChild takes/
  ]
  const { output } = (yield* swarm.after(swarm.start())).result
  for (const [index, pattern] of expected.entries())
    expect(output[index]).toMatch(new RegExp(`^InvalidInput .*${pattern.source}`, "s"))
})
