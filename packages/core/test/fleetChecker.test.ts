import { MemoryStore, Runs, Worker } from "@effect-swarm/core"
import { beforeAll, describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Random } from "effect"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { check } from "../../../chaos/Checker.ts"
import { gather } from "../../../chaos/Evidence.ts"
import * as Ledger from "../../../chaos/Ledger.ts"
import { seeOthersThrough, seeThrough } from "../../../chaos/Operator.ts"
import * as Witness from "../../../chaos/Witness.ts"
import * as Workload from "../../../chaos/Workload.ts"

let sound
let missing

beforeAll(async () => {
  const folder = mkdtempSync(join(tmpdir(), "effect-swarm-checker-"))
  const ledger = Ledger.open(join(folder, "ledger.jsonl"))
  const definition = Workload.define(ledger, { pace: 2, leaseTtl: 120_000 })
  const services = Layer.mergeAll(Worker.layer(definition), definition.layer, Runs.layer()).pipe(
    Layer.provideMerge(Witness.layer(ledger)),
    Layer.provide(MemoryStore.layer)
  )
  const program = Effect.gen(function* () {
    const [graph, team, errand] = yield* Effect.forEach([0, 1, 2], Workload.orderOf)
    const orders = [graph, { ...team, budget: { modelCalls: 9 }, verdict: "approve" }, errand]
    yield* Effect.forEach(orders, (order) => seeThrough(definition, ledger, order, 10))
    yield* seeOthersThrough(definition, ledger, () => !ledger.read().some(({ name }) => name === "tick"), 10)
    sound = yield* gather(orders, ledger)
    missing = (yield* gather([{ ...graph, runId: "never-stored" }], ledger)).journals[0]
  })
  await Effect.runPromise(program.pipe(Effect.provide(services), Effect.withRandom(Random.make(1))))
  rmSync(folder, { recursive: true })
})

/** The violations in a copy of a sound round's evidence, once it has been tampered with. */
const after = (tamper) => {
  const evidence = structuredClone(sound)
  const { accounts, journals, ledger } = evidence
  const entry = (fields) => ledger.find((each) => Object.entries(fields).every(([name, value]) => each[name] === value))
  tamper({ accounts, entry, graph: journals[0], team: journals[1], errand: journals[2], journals, ledger })
  return Object.fromEntries(Object.entries(check(evidence)).filter(([, violations]) => violations.length > 0))
}

const eventOf = (journal, type) => journal.events.find((event) => event.type === type)

const lastAck = (ledger) => ledger.findLast(({ kind, runId }) => kind === "ack" && runId === "run-0")

const invariants = "the engine's invariants hold"

const cases = {
  [invariants]: [
    [
      "a task that started before its dependency ended",
      /order, at event/,
      ({ graph }) => (eventOf(graph, "task.created").task.dependsOn = ["total"])
    ]
  ],
  "no acknowledged event lost": [
    ["an event that was replaced", /event 9 was acknowledged/, ({ graph }) => (graph.digests[8] = "other")],
    ["a commit past the journal's end", /missing or different/, ({ ledger }) => lastAck(ledger).digests.push("more")],
    [
      "a child's creation past its journal's end",
      /missing or different/,
      ({ ledger }) =>
        ledger
          .find(({ runId, token }) => token === null && runId.startsWith("child-"))
          .digests.push(...Array(99).fill(""))
    ],
    ["work whose start was lost", /its start is not/, ({ entry }) => (entry({ action: "read" }).attempt = 7)]
  ],
  "no gap": [
    ["a skipped sequence", /event 4 is missing/, ({ graph }) => (graph.events[3].sequence = 5)],
    ["a head beyond the events", /the head is at/, ({ graph }) => graph.sequence++]
  ],
  "no write by a stale driver": [
    [
      "a write after a takeover further on",
      /lease had been replaced/,
      ({ entry, ledger }) =>
        ledger.push({ ...entry({ kind: "grant" }), token: "next", sequence: lastAck(ledger).after })
    ],
    [
      "a write after a takeover at the same sequence",
      /lease had been replaced/,
      ({ entry, ledger }) => {
        const grant = entry({ kind: "grant" })
        ledger.push({ ...grant, token: "next", askedAt: grant.answeredAt + 1, answeredAt: grant.answeredAt + 2 })
      }
    ],
    ["a write with no lease", /without a lease/, ({ ledger }) => (lastAck(ledger).token = "made-up")]
  ],
  "no unsafe effect twice": [
    ["a task that ran twice", /charge of .* 2 times/, ({ entry, ledger }) => ledger.push(entry({ action: "charge" }))],
    [
      "a tool that ran twice",
      /pay of . happened 2 times/,
      ({ entry, ledger }) => ledger.push(entry({ action: "pay" }))
    ],
    [
      "a task done only on paper",
      /charge of .* never happened/,
      ({ entry }) => (entry({ action: "charge" }).action = "x")
    ],
    [
      "a call whose only effect was voided",
      /pay of . .* never happened/,
      ({ entry, ledger }) => ledger.unshift({ ...entry({ action: "pay" }), kind: "void" })
    ],
    ["a denied call that ran", /unapproved/, ({ team }) => (eventOf(team, "approval.answered").approved = false)]
  ],
  "no step twice, and every pass alike": [
    [
      "a step that ran again",
      /quote of errand ran 2 times/,
      ({ entry, ledger }) => ledger.push(entry({ action: "quote" }))
    ],
    ["a made-up result", /no run of it gave/, ({ errand }) => (eventOf(errand, "step.finished").body = "other")],
    [
      "a race with two winners",
      /different things for winner/,
      ({ entry, ledger }) => ledger.push({ ...entry({ name: "winner" }), value: "other" })
    ]
  ],
  "values once and in order, no early wake": [
    [
      "a short sleep",
      /rest of errand woke \d+ ms early/,
      ({ entry }) => (entry({ kind: "wake", name: "rest" }).at = 0)
    ],
    [
      "a value received twice",
      /balance of errand received deposit/,
      ({ ledger }) => ledger.forEach((each) => each.name === "balance" && (each.value = "deposit"))
    ],
    [
      "a value stored twice",
      /deposit is stored 2 times/,
      ({ errand }) => (eventOf(errand, "value.sent").body = "deposit")
    ]
  ],
  "one run for each child and tick": [
    [
      "a lost child",
      /child-.* never stored/,
      ({ journals }) =>
        journals.splice(
          journals.findIndex(({ order }) => order.runId.startsWith("child-")),
          1
        )
    ],
    ["a second child", /nobody asked for child-/, ({ errand }) => (eventOf(errand, "child.requested").runId = "first")],
    [
      "a tick that ran twice",
      /saw of each-second@/,
      ({ entry, ledger }) => ledger.push({ ...entry({ name: "tick" }), runId: "twin" })
    ]
  ],
  "no budget overrun": [
    [
      "a call past the run's limit",
      /served: 10 modelCalls, over 9/,
      ({ entry, ledger }) => ledger.push(entry({ kind: "model" }))
    ],
    [
      "a reservation past the run's limit",
      /admitted: \d+ tokens, over 900/,
      ({ team }) => (team.order.budget = { tokens: 900 })
    ],
    [
      "calls past a shared limit",
      /group-0: the model served/,
      ({ team }) => (team.order.admission[0].limit.modelCalls = 8)
    ],
    ["charges past a shared limit", /the store admitted/, ({ accounts }) => (accounts["group-0"].modelCalls = 31)],
    ["a lost charge", /more was served than charged/, ({ accounts }) => accounts["group-0"].modelCalls--]
  ],
  "every run settled": [
    ["a run that is stuck", /it is running/, ({ graph }) => (graph.status = "running")],
    [
      "a task that never ended",
      /ended 0 times/,
      ({ graph }) => (eventOf(graph, "task.completed").type = "task.suspended")
    ],
    [
      "a fault that failed a task",
      /failed with StoreError/,
      ({ graph }) =>
        Object.assign(eventOf(graph, "task.completed"), { type: "task.failed", error: { _tag: "StoreError" } })
    ]
  ]
}

describe("the chaos checker", () => {
  it("passes a sound round, and each of its checks has cases here", () => {
    expect(check(sound)).toEqual(Object.fromEntries(Object.keys(cases).map((name) => [name, []])))
  })

  for (const [name, tamperings] of Object.entries(cases)) {
    it.each(tamperings)(`fails "${name}" for %s`, (_, pattern, tamper) => {
      // An edited journal breaks the invariants as well.
      const { [invariants]: broken, ...others } = after(tamper)
      expect(name === invariants ? { ...others, [name]: broken } : others).toEqual({
        [name]: expect.arrayContaining([expect.stringMatching(pattern)])
      })
    })
  }

  it("reports a run that has vanished or is damaged", () => {
    const vanished = after(({ graph }) => Object.assign(graph, missing, { order: graph.order }))
    expect(Object.keys(vanished)).toEqual(["no acknowledged event lost", "every run settled"])
    expect(after(({ graph }) => (graph.status = "RunDamaged"))["no gap"]).toHaveLength(1)
  })

  it("allows a safe effect twice, and a late effect of a voided attempt", () => {
    const violations = after(({ entry, ledger }) => {
      const charge = entry({ action: "charge" })
      ledger.push(entry({ action: "lookUp" }), { ...charge, kind: "void" }, charge)
    })
    expect(violations).toEqual({})
  })
})
