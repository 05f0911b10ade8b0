import { Runs, type Snapshot, SwarmStore, type TaskEntry } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import * as Schedule from "effect/Schedule"
import { payments, shipment } from "./Errands.ts"
import { unordered } from "./Evidence.ts"
import { killsOf } from "./Isolation.ts"
import { effectsOf, type Ledger } from "./Ledger.ts"
import { type Definition, type Order, plainOrder, scopes } from "./Workload.ts"

/** What an outage, or a race with a driver, can cost the operator. Any other error ends the round. */
const passing = new Set(["StoreError", "CommitUnknown", "LeaseLost", "RunFinished"])

const isPassing = ({ _tag }: { readonly _tag: string }) => passing.has(_tag)

const patiently = <A, E extends { readonly _tag: string }, R>(effect: Effect.Effect<A, E, R>, every: number) =>
  Effect.retry(effect, { while: isPassing, schedule: Schedule.spaced(every) })

const ruling = (ledger: Ledger, runId: string, { attempt, task, uncertainCalls = [] }: TaskEntry): Runs.Answers => {
  ledger.append({ kind: "void", runId, taskId: task.id, attempt })
  const effects = effectsOf(ledger.read()).filter((effect) => effect.runId === runId && effect.taskId === task.id)
  if (uncertainCalls.length === 0) {
    const isDone = "reducer" in task && effects.some(({ safe }) => !safe)
    return isDone ? { taskOutputs: { [task.id]: "done" } } : { retryTaskIds: [task.id] }
  }
  const effectOf = (tool: string) => effects.find(({ action }) => action === tool)
  const done = uncertainCalls.filter(({ tool }) => effectOf(tool))
  const undone = uncertainCalls.filter((call) => !done.includes(call))
  return {
    toolResults: {
      [task.id]: done.map(({ tool, toolCallId }) => ({ toolCallId, output: effectOf(tool)?.result ?? "done" }))
    },
    retryToolCallIds: { [task.id]: undone.map(({ toolCallId }) => toolCallId) }
  }
}

/** A fixed request id gives a ruling that is sent again its first outcome. */
const attend = (ledger: Ledger, { runId, scope, verdict }: Order, { tasks }: Snapshot) =>
  Effect.gen(function* () {
    const runs = yield* Runs.Runs
    const key = { scope, runId }
    const asks = tasks.some(({ pendingApprovals = [] }) => pendingApprovals.length > 0)
    if (verdict === "cancel" && asks) return yield* runs.cancel(key, { requestId: "cancel", wait: 0 })
    for (const entry of tasks) {
      const taskId = entry.task.id
      if (entry.status === "needs_reconciliation") {
        const answers = { ...ruling(ledger, runId, entry), attempts: { [taskId]: entry.attempt } }
        yield* runs.answer(key, answers, { requestId: `${taskId} ${entry.attempt}`, wait: 0 })
      }
      for (const { approvalId } of entry.pendingApprovals ?? []) {
        const approvals = { [taskId]: [{ approvalId, approved: verdict === "approve" }] }
        yield* runs.answer(key, { approvals }, { requestId: approvalId, wait: 0 })
      }
    }
  }).pipe(
    Effect.catchIf(
      (error) => error._tag === "RequestRefused" && verdict === "cancel",
      () => Effect.void
    )
  )

/** Sends each of an errand's values twice, before its task waits for it or after. */
const sendValues = Effect.fnUntraced(function* ({ runId, scope }: Order, every: number) {
  const runs = yield* Runs.Runs
  const values = [["offer", "offer"], ...payments.map((payment) => ["paid", payment])] as const
  for (const [topic, value] of values.flatMap((each) => [each, each])) {
    yield* Effect.sleep(yield* Random.nextIntBetween(0, 5 * every))
    const sent = runs.send({ scope, runId }, topic, value, { requestId: value, wait: 0 })
    yield* patiently(
      Effect.catchTag(sent, "RunFinished", () => Effect.void),
      every
    )
  }
})

/** Leaves a run that kills its workers alone until it has done so as a suspect, and cancels it once its lease is out. */
const stopKiller = Effect.fnUntraced(function* (ledger: Ledger, { runId, scope }: Order) {
  const [runs, store] = yield* Effect.all([Runs.Runs, SwarmStore.SwarmStore])
  const hasShownEnough = () => {
    const kills = killsOf(ledger.read()).filter((kill) => kill.runId === runId)
    return kills.length > 4 || kills.some(({ claims }) => claims.length > SwarmStore.suspectClaims)
  }
  while (!hasShownEnough() || (yield* store.head({ scope, runId })).lease) yield* Effect.sleep(200)
  yield* Effect.catchTag(
    runs.cancel({ scope, runId }, { requestId: "cancel", wait: 0 }),
    "RunFinished",
    () => Effect.void
  )
})

/** Enqueues a run, and until it has settled, sends it values, answers its approvals and reconciles it from the ledger. */
export const seeThrough = (definition: Definition, ledger: Ledger, order: Order, every = 200) =>
  Effect.gen(function* () {
    const [swarm, runs, store] = yield* Effect.all([definition, Runs.Runs, SwarmStore.SwarmStore])
    const { admission, budget, priority, queue, runId, scope, tasks } = order
    const key = { scope, runId }
    const enqueued = patiently(swarm.enqueue({ ...key, tasks, budget, admission, priority, queue }), every)
    yield* Effect.catchTag(enqueued, "RunExists", () => Effect.void)
    if (tasks.some(({ id }) => id === "errand")) yield* sendValues(order, every)
    if (tasks.some((task) => "reducer" in task && task.reducer === "kill"))
      yield* patiently(stopKiller(ledger, order), every)
    const look = Effect.gen(function* () {
      const head = yield* store.head(key)
      if (SwarmStore.isSettled(head)) return true
      if (head.attention) yield* attend(ledger, order, yield* runs.get(key))
      return false
    })
    while (!(yield* patiently(look, every))) yield* Effect.sleep(every)
  }).pipe(
    // The checker reports these.
    Effect.catchTag("RunNotFound", "RunDamaged", () => Effect.void)
  )

/**
 * Keeps a schedule of a tick a second, and reconciles its runs and all children. Once `isBusy` says no, it pauses the
 * schedule, and ends when those runs have settled.
 */
export const seeOthersThrough = Effect.fnUntraced(function* (
  definition: Definition,
  ledger: Ledger,
  isBusy: () => boolean,
  every = 200
) {
  const [swarm, runs] = yield* Effect.all([definition, Runs.Runs])
  const key = { scope: scopes[0], scheduleId: "each-second" }
  const attendAll = Effect.gen(function* () {
    for (const { runId, scope } of yield* unordered({ attention: true }))
      yield* attend(ledger, { ...plainOrder(runId), scope }, yield* runs.get({ scope, runId }))
  })
  const round = Effect.delay(patiently(attendAll, every), every)
  const isQuiet = Effect.gen(function* () {
    const { last, paused } = yield* runs.getSchedule(key)
    if (!paused) yield* runs.pauseSchedule(key, { wait: 0 })
    return paused && last?.status !== "running" && (yield* unordered()).every(SwarmStore.isSettled)
  })
  yield* patiently(swarm.schedule({ ...key, cron: "* * * * * *", tasks: shipment }), every)
  while (isBusy() || !(yield* patiently(isQuiet, every))) yield* round
})
