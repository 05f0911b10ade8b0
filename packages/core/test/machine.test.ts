import { expect, it } from "@effect/vitest"
import { FastCheck } from "effect"
import { Batch } from "../src/scheduler/Batch.ts"
import * as Value from "../src/values/Value.ts"
import { findCycles } from "../src/machine/Cycles.ts"
import * as Machine from "../src/machine/Machine.ts"

/** Plays each command as a commit of its own, and gives what it led to: events, or else the reply. */
const transcript = (plans, script, budget = {}) => {
  const state = Machine.initial("r")
  const rules = {
    concurrency: 2,
    dynamic: { maxTasks: 9, maxSpawnDepth: 9, maxSpawnPerTask: 9 },
    policy: {},
    budget,
    admission: [],
    bindings: []
  }
  const tasks = Object.entries(plans).map(([id, plan]) => ({ id, plan: { agent: "a", ...plan } }))
  const moment = { now: 0, dispatch: true }
  return [{ _tag: "Start", run: { rules }, tasks }, ...script].map((command) => {
    const before = JSON.stringify([state.sequence, state.tasks.counts])
    const decision = Machine.decide(state, command, moment)
    expect(JSON.stringify([state.sequence, state.tasks.counts])).toBe(before)
    if (decision === "Wait") return decision
    const batch = new Batch(state, 0)
    batch.add(decision.drafts)
    batch.exhaust(() => Machine.next(state, moment))
    return (
      batch.events.map(({ taskId, type }) => (taskId ? `${type} ${taskId}` : type)).join(", ") || decision.reply._tag
    )
  })
}

const move = (taskId, start, what) => ({ _tag: "Attempt", taskId, start, move: what })
const complete = (spawns = []) => ({ _tag: "Complete", output: "null", spawns })
const reserve = (taskId, tokens) => ({
  _tag: "Admit",
  draft: { event: { type: "model.called", taskId, model: "m", estimate: { nanoUsd: 0, tokens, modelCalls: 1 } } }
})

it("a task's end, its spawns and its successors' starts are one commit", () => {
  expect(
    transcript({ a: {}, b: { dependsOn: ["a"] } }, [move("a", 4, complete([{ id: "a/x", plan: { agent: "a" } }]))])
  ).toEqual([
    "run.started, task.created a, task.created b, task.started a",
    "task.spawned a/x, task.completed a, task.started b, task.started a/x"
  ])
})

it("an attempt from before a takeover is refused", () => {
  expect(
    transcript({ a: { replay: "safe" } }, [
      { _tag: "Resume" },
      move("a", 3, complete()),
      move("a", 6, complete())
    ]).slice(1)
  ).toEqual(["run.resumed, task.requeued a, task.started a", "Stale", "task.completed a, run.settled"])
})

it("a start that no runner claimed is made again, and doesn't hide a crash loop", () => {
  const script = [1, 2, 3, 4, 5].flatMap((round) => [
    move("a", 4 * round - 1, { _tag: "Unclaimed" }),
    move("a", 4 * round + 1, { _tag: "Vanish" })
  ])
  expect(transcript({ a: { replay: "safe" } }, script).slice(-2)).toEqual([
    "task.requeued a, task.started a",
    "task.interrupted a, run.suspended"
  ])
})

it("a reconciliation applies only to the attempt that it names, and a request is weighed once", () => {
  const retry = (id) => ({
    _tag: "Answers",
    id,
    answers: [{ _tag: "RetryTask", taskId: "a", attempt: 1, fresh: false }]
  })
  expect(
    transcript({ a: {}, b: { replay: "safe" } }, [
      { _tag: "Resume" },
      retry("x"),
      { _tag: "Resume" },
      retry("x"),
      retry("y")
    ]).slice(2)
  ).toEqual([
    "request.accepted, task.requeued a, task.started a",
    "run.resumed, task.interrupted a, task.requeued b, task.started b",
    "Accepted",
    "request.refused"
  ])
})

it("a call waits for room that others hold, and is refused room that is spent", () => {
  const script = [
    move("a", 4, reserve("a", 60)),
    move("b", 5, reserve("b", 60)),
    move("a", 4, { _tag: "Vanish" }),
    move("b", 5, reserve("b", 60))
  ]
  expect(transcript({ a: {}, b: {} }, script, { tokens: 100 }).slice(1)).toEqual([
    "model.called a",
    "Wait",
    "task.interrupted a",
    "OverBudget"
  ])
})

it("a cancelled run settles only when its attempts have stopped, and keeps one that had just finished", () => {
  const script = [{ _tag: "Cancel", id: "x" }, move("a", 5, complete()), move("b", 6, { _tag: "Vanish" })]
  expect(transcript({ a: {}, b: {}, c: {} }, script).slice(1)).toEqual([
    "request.accepted, run.cancelling, task.cancelled c",
    "task.completed a",
    "task.cancelled b, run.settled"
  ])
})

it("finds a cycle exactly when there is one, and lists only real ones", () => {
  const graphs = FastCheck.array(FastCheck.array(FastCheck.nat(7), { maxLength: 2 }), { minLength: 8, maxLength: 8 })
  FastCheck.assert(
    FastCheck.property(graphs, (edges) => {
      const cycles = findCycles(edges.keys(), (node) => edges[node])
      let alive = [...edges.keys()]
      for (const _ of edges) alive = alive.filter((node) => edges[node].some((target) => alive.includes(target)))
      expect(cycles.length > 0).toBe(alive.length > 0)
      for (const cycle of cycles)
        expect(cycle[0] === cycle.at(-1) && cycle.slice(1).every((node, n) => edges[cycle[n]].includes(node))).toBe(
          true
        )
    }),
    { seed: 1, numRuns: 1000 }
  )
})

it("gives back any JSON with bytes, whatever its keys", () => {
  const text = FastCheck.oneof(
    FastCheck.string16bits(),
    FastCheck.constantFrom("$bytes", "$$bytes", '$bytes"', "bytes", "toJSON")
  )
  const { value } = FastCheck.letrec((tie) => ({
    value: FastCheck.oneof(
      { maxDepth: 4 },
      text,
      FastCheck.integer(),
      FastCheck.uint8Array(),
      FastCheck.array(tie("value"), { maxLength: 3 }),
      FastCheck.dictionary(text, tie("value"), { maxKeys: 3 })
    )
  }))
  FastCheck.assert(
    FastCheck.property(value, (given) => void expect(Value.decode(Value.encode(given, "value").text)).toEqual(given)),
    { seed: 1, numRuns: 500 }
  )
})
