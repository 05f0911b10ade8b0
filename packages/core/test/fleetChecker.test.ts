import { MemoryStore, PermitStore, Runs, SwarmStore, Worker } from "@effect-swarm/core"
import { beforeAll, describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Random } from "effect"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { check } from "../../../chaos/Checker.ts"
import { gather } from "../../../chaos/Evidence.ts"
import * as Ledger from "../../../chaos/Ledger.ts"
import { limitOf } from "../../../chaos/Limits.ts"
import { seeOthersThrough, seeThrough } from "../../../chaos/Operator.ts"
import * as Witness from "../../../chaos/Witness.ts"
import * as Workload from "../../../chaos/Workload.ts"

let sound
let missing

/** Plays a round with no faults in this process. `store` may replace a port of the memory store. */
const played = async (program, store = Layer.empty) => {
  const folder = mkdtempSync(join(tmpdir(), "effect-swarm-checker-"))
  const ledger = Ledger.open(join(folder, "ledger.jsonl"))
  const definition = Workload.define(ledger, { pace: 2, leaseTtl: 120_000 })
  const services = Layer.mergeAll(Worker.layer(definition), definition.layer, Runs.layer()).pipe(
    Layer.provideMerge(Witness.layer(ledger)),
    Layer.provide(store),
    Layer.provide(MemoryStore.layer)
  )
  const round = Effect.gen(() => program(definition, ledger))
  return Effect.runPromise(round.pipe(Effect.provide(services), Effect.withRandom(Random.make(1)))).finally(() =>
    rmSync(folder, { recursive: true })
  )
}

beforeAll(() =>
  played(function* (definition, ledger) {
    const [graph, team, errand, second] = yield* Effect.forEach([0, 1, 2, 4], Workload.orderOf)
    const queue = { key: "graphs", concurrency: 1 }
    const orders = [
      { ...graph, queue },
      { ...team, budget: { modelCalls: 9 }, verdict: "approve" },
      errand,
      { ...second, queue }
    ]
    yield* Effect.forEach(orders, (order) => seeThrough(definition, ledger, order, 10))
    yield* seeOthersThrough(definition, ledger, () => !ledger.read().some(({ name }) => name === "tick"), 10)
    sound = yield* gather(orders, ledger)
    missing = (yield* gather([{ ...graph, runId: "never-stored" }], ledger)).journals[0]
  })
)

const broken = (evidence) =>
  Object.fromEntries(Object.entries(check(evidence)).filter(([, violations]) => violations.length > 0))

/** The violations in a copy of a sound round's evidence, once it has been tampered with. */
const after = (tamper) => {
  const evidence = structuredClone(sound)
  const { journals, ledger } = evidence
  const entry = (fields) => ledger.find((each) => Object.entries(fields).every(([name, value]) => each[name] === value))
  tamper({ ...evidence, entry, graph: journals[0], team: journals[1], errand: journals[2] })
  return broken(evidence)
}

const eventOf = (journal, type) => journal.events.find((event) => event.type === type)

const lastAck = (ledger) => ledger.findLast(({ kind, runId }) => kind === "ack" && runId === "run-0")

/** Long after all that the sound round did. */
const later = (millis) => 1e12 + millis

/** A permit that lasts a second. Its ticket has its run's name. */
const permit = (runId, key, at) => [
  { kind: "take", runId, id: runId, token: "t", keys: [key] },
  { kind: "held", id: runId, token: "t", ttl: 1000, askedAt: later(at), answeredAt: later(at), startsIn: 0 }
]

const renewal = (kind, id, at) => ({
  kind,
  id,
  token: "t",
  ttl: 1000,
  askedAt: later(at),
  answeredAt: later(at),
  startsIn: 0,
  isRenewal: true
})

const release = (id, at) => ({ kind: "release", id, at: later(at) })

const enter = (runId, key, at) => ({ kind: "enter", runId, id: runId, key, pid: 1, at: later(at) })

const work = (runId, key, from, to, isCutOff = false) => [
  enter(runId, key, from),
  { kind: "leave", runId, id: runId, at: later(to), isCutOff }
]

const runner = { kind: "process", pid: 1, role: "runner" }

/** A run that kills its worker at each of these times. */
const killer = (...times) =>
  times.flatMap((at) => [
    { kind: "grant", runId: "killer", askedAt: later(at), answeredAt: later(at), pid: 1 },
    { kind: "kill", runId: "killer", pid: 1 }
  ])

const drill = (fields) => ({ kind: "drill", name: "silence", spared: [], late: [], ...fields })

const adding =
  (...entries) =>
  ({ ledger }) =>
    ledger.push(...entries.flat())

const moveToEnd = (ledger, matches) => {
  const moved = ledger.filter(matches)
  ledger.splice(0, Infinity, ...ledger.filter((each) => !matches(each)), ...moved)
}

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
      "a sleep that is shorter than a wrong clock's round trips explain",
      /rest of errand woke 21 ms early/,
      ({ entry }) => {
        entry({ kind: "grant", runId: "run-2" }).doubt = 10
        entry({ kind: "wake", name: "rest" }).at = entry({ kind: "sleep", name: "rest" }).until - 21
      }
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
  "no more holders than a limit": [
    ["a second permit", /reads had 2 permits/, adding(permit("x", "reads", 0), permit("y", "reads", 990))],
    [
      "a second permit beside one that was renewed",
      /reads had 2 permits/,
      adding(permit("x", "reads", 0), renewal("held", "x", 900), permit("y", "reads", 1500))
    ],
    [
      "work with no permit",
      /reads had 2 at work/,
      adding(permit("x", "reads", 0), work("x", "reads", 1, 9), work("y", "reads", 5, 7))
    ],
    [
      "work that goes on once its permit is given back",
      /reads had 2 at work/,
      adding(
        permit("x", "reads", 0),
        work("x", "reads", 1, 50),
        release("x", 10),
        permit("y", "reads", 20),
        work("y", "reads", 21, 30)
      )
    ],
    ["two runners' work", /reads had 2 at work/, adding(runner, work("x", "reads", 1, 9), work("y", "reads", 5, 7))]
  ],
  "no more starts than a rate": [
    [
      "starts with no permit",
      /search had 3 starts/,
      adding(...[0, 100, 249].map((at) => work(`x${at}`, "search", at, at + 1)))
    ],
    [
      "slots that are too close",
      /search had 3 starts/,
      adding(
        ...[0, 100, 200].flatMap((at) => [permit(`x${at}`, "rate:search", at), work(`x${at}`, "search", at, at + 1)])
      )
    ]
  ],
  "no acknowledged permit lost": [
    [
      "a renewal that was denied in time",
      /x: its permit for bank was gone/,
      adding(permit("x", "bank", 0), renewal("denied", "x", 900))
    ]
  ],
  "no permit, ticket or queue left": [
    [
      "a ticket in line",
      /bank still has 0 holders and 1 waiters/,
      ({ keys }) => keys.push({ key: "bank", holders: 0, waiters: 1 })
    ],
    [
      "a run in a queue",
      /queue graphs still has 1/,
      ({ queues }) => queues.push({ key: "graphs", admitted: 1, waiting: 0 })
    ],
    [
      "a permit that was left to run out",
      /x never gave bank back/,
      adding(permit("x", "bank", 0), drill({ spared: ["x"] }))
    ]
  ],
  "queues in order": [
    [
      "a run that began beside the one before it",
      /run-4 began in graphs before the end of run-0/,
      ({ ledger }) => moveToEnd(ledger, ({ runId, to }) => runId === "run-0" && to === "finish")
    ],
    [
      "a run that went ahead of an older one",
      /run-4 began in graphs before the end of run-0/,
      ({ ledger }) =>
        moveToEnd(ledger, ({ runId, to, token }) => runId === "run-0" && to !== "create" && token !== null)
    ]
  ],
  "a killer backs off, and runs alone": [
    ["a wait that did not double", /claim 3 after 1000 ms, and not 2000/, adding(killer(0, 1000, 2000))],
    [
      "a suspect beside another run",
      /still cut off x at its claim 3/,
      adding(killer(0, 1000), enter("x", undefined, 0), killer(3000))
    ],
    [
      "a healthy run in a CrashLoop",
      /of run-0 was held as a CrashLoop/,
      ({ graph, ledger }) => {
        ledger.push(enter("run-0", undefined, 0), ...killer(0))
        Object.assign(eventOf(graph, "permit.taken"), { type: "task.interrupted", error: { _tag: "CrashLoop" } })
      }
    ]
  ],
  "no work lost or held up in a drill": [
    ["a run that was held up", /run-0 could not finish with silence/, adding(drill({ late: ["run-0"] }))],
    ...[
      { type: "task.interrupted", error: {} },
      { type: "task.requeued", reason: "replay" }
    ].map((event) => [
      event.type,
      /of run-0 lost its work to silence/,
      ({ graph, ledger }) => {
        ledger.push(drill({ spared: ["run-0"] }))
        Object.assign(eventOf(graph, "permit.taken"), event)
      }
    ])
  ],
  "no spinning claims": [
    [
      "claims that came to nothing",
      /claimed 8 times after event/,
      ({ entry, ledger }) => ledger.push(...Array(9).fill(entry({ kind: "grant" })))
    ]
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

  it("knows the store's key for each place and each rate that work had", () => {
    const keysOf = (kind) => new Set(Ledger.only(sound.ledger, kind).flatMap(({ key, keys }) => keys ?? key ?? []))
    const stored = [...keysOf("enter")].flatMap((key) => [
      ...(limitOf(key).concurrency ? [key] : []),
      ...(limitOf(key).requests ? [`rate:${key}`] : [])
    ])
    expect(keysOf("take")).toEqual(new Set([...stored, "clerks"]))
  })

  for (const [name, tamperings] of Object.entries(cases)) {
    it.each(tamperings)(`fails "${name}" for %s`, (_, pattern, tamper) => {
      // An edited journal breaks the invariants as well.
      const { [invariants]: breaches, ...others } = after(tamper)
      expect(name === invariants ? { ...others, [name]: breaches } : others).toEqual({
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

  it.each([
    [
      "work that stalled past its permit",
      [permit("x", "reads", 0), work("x", "reads", 1, 1500), permit("y", "reads", 1000), work("y", "reads", 1001, 1100)]
    ],
    [
      "work whose process died",
      [permit("x", "reads", 0), enter("x", "reads", 1), permit("y", "reads", 1000), work("y", "reads", 1001, 1100)]
    ],
    [
      "work whose run was taken over, and its permit given back, before that ran out",
      [
        permit("x", "reads", 0),
        enter("x", "reads", 1),
        { kind: "grant", runId: "x", token: "next", answeredAt: later(800) },
        release("x", 801),
        permit("y", "reads", 802),
        work("y", "reads", 803, 900)
      ]
    ],
    ["a runner's work that was cut off", [runner, work("x", "reads", 1, 9, true), work("y", "reads", 5, 7)]],
    [
      "starts that a stall bunched up",
      [0, 140, 280].flatMap((at) => [permit(`x${at}`, "rate:search", at), work(`x${at}`, "search", 300, 301)])
    ],
    ["a renewal that came too late", [permit("x", "bank", 0), renewal("denied", "x", 1001)]],
    ["a killer's first two claims beside another run", [enter("x", undefined, 0), killer(0, 1000)]]
  ])("allows %s", (_, entries) => expect(after(adding(...entries))).toEqual({}))

  it("catches a real round on a store that keeps no limit and no queue", async () => {
    const held = { _tag: "Held", startsIn: 0 }
    const exchange = (operations) => Effect.succeed({ standings: operations.map(() => held), offers: [] })
    const careless = Layer.merge(
      Layer.succeed(PermitStore.PermitStore, { exchange, keys: () => Effect.succeed([]) }),
      Layer.effect(
        SwarmStore.SwarmStore,
        Effect.map(SwarmStore.SwarmStore, (store) => ({
          ...store,
          create: (creation) => store.create({ ...creation, origin: { ...creation.origin, queue: null } })
        }))
      )
    )
    const tasks = ["a", "b", "c"].map((id) => ({ id, reducer: "charge" }))
    const queue = { key: "pair", concurrency: 1 }
    const orders = ["run-0", "run-1"].map((runId) => ({ ...Workload.plainOrder(runId, tasks), queue }))
    const evidence = await played(function* (definition, ledger) {
      yield* Effect.forEach(orders, (order) => seeThrough(definition, ledger, order, 10), { concurrency: 2 })
      return yield* gather(orders, ledger)
    }, careless)
    expect(Object.keys(broken(evidence))).toEqual([
      "no more holders than a limit",
      "no more starts than a rate",
      "queues in order"
    ])
  })
})
