import { BudgetStore, type RunRef, StoreError, SwarmStore } from "@effect-swarm/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { noteCharge } from "./checks/SharedBudgets.ts"
import type { Dice } from "./Dice.ts"
import type { Kernel, Process } from "./Kernel.ts"
import type { Recording, RunRecording } from "./Recording.ts"
import type { Fault, Scenario } from "./Scenario.ts"

export type Stores = Context.Context<SwarmStore.SwarmStore | BudgetStore.BudgetStore>

/** One process's connection to the stores. */
export interface Link {
  readonly kernel: Kernel
  readonly process: Process
  readonly recording: Recording
  readonly scenario: Scenario
  readonly dice: Dice
  /** Until when calls fail, and until when some of them fail or lose their reply. */
  readonly trouble: { outage: number; flakyStore: number }
  /** Sets off the faults of the next commit, and gives those that strike inside it. */
  readonly onCommit: (run: RunRef) => ReadonlyArray<Fault["kind"]>
  readonly crash: () => void
}

const unreachable = Effect.fail(new StoreError({ message: "The simulated store did not answer.", transient: true }))

/** The stores as one process sees them: slow, failing on cue, and noting what they really did. */
export const connect = (stores: Stores, link: Link): Stores => {
  const { dice, kernel, process, recording, scenario, trouble } = link
  const store = Context.get(stores, SwarmStore.SwarmStore)
  const budgets = Context.get(stores, BudgetStore.BudgetStore)
  const die = Effect.sync(link.crash).pipe(Effect.zipRight(Effect.yieldNow()), Effect.zipRight(unreachable))

  const travel = Effect.suspend(() => {
    const delay = dice.between(0, scenario.latency)
    return delay > 0 ? Effect.sleep(delay) : Effect.void
  })

  const call = <A, E>(
    operation: Effect.Effect<A, E>,
    note?: (value: A) => void,
    faults: ReadonlyArray<Fault["kind"]> = []
  ): Effect.Effect<A, E | StoreError> =>
    Effect.flatMap(travel, (): Effect.Effect<A, E | StoreError> => {
      const flaky = () => kernel.now < trouble.flakyStore && dice.chance(0.3)
      if (faults.includes("crashBeforeCommit")) return die
      if (kernel.now < trouble.outage || flaky()) return unreachable
      // No other fiber may come between the store's act and the note of it.
      process.atomic = true
      return Effect.flatMap(Effect.exit(operation), (exit): Effect.Effect<A, E | StoreError> => {
        if (exit._tag === "Success") note?.(exit.value)
        process.atomic = false
        if (faults.includes("crashAfterCommit")) return die
        const reply: Effect.Effect<A, E | StoreError> = faults.includes("lostReply") || flaky() ? unreachable : exit
        return Effect.zipRight(travel, reply)
      })
    })

  /** The holder's deadline counts from when it asked, and only if it hears the answer. */
  const leasing = <A, E>(ttl: number, effect: Effect.Effect<A, E>, runsOf: (value: A) => ReadonlyArray<RunRef>) =>
    Effect.suspend(() => {
      const deadline = kernel.now + ttl
      return Effect.tap(effect, (value) => {
        for (const { deadlines } of runsOf(value).map((run) => recording.at(run)))
          deadlines.set(process, Math.max(deadline, deadlines.get(process) ?? 0))
      })
    })

  const grant = (runs: ReadonlyArray<RunRef>, token: string | undefined) => {
    for (const run of runs) recording.at(run).token = token
  }

  const noteCommit = (ref: RunRef, commit: Omit<SwarmStore.Commit, "progress">) => {
    const run = recording.at(ref)
    const { after, events, head, release, token } = commit
    const consumed = commit.consumed.filter((id) => !recording.reports.has(id))
    if (after !== run.durable) return recording.reach("repeated commit")
    for (const { body, data } of events)
      run.events.push({ ...JSON.parse(data), sequence: run.durable + 1, ...(body && { body: JSON.parse(body) }) })
    const { attention, status, wakeAt } = head
    const fenced = token === run.token
    run.commits.push({ sequence: run.durable, status, wakeAt, attention, consumed, fenced, tick: ++recording.ticks })
    if (release) run.token = undefined
  }

  const create: SwarmStore.SwarmStore["create"] = (creation) => {
    const { lease, origin } = creation
    const note = () => {
      const token = lease?.token ?? ""
      const run = recording.of(origin.runId)
      if (!run.ref) Object.assign(run, { ref: origin, token })
      noteCommit(origin, { ...creation, token, after: 0, consumed: [], release: !lease })
    }
    const sent = Effect.suspend(() => call(store.create(creation), note, link.onCommit(origin)))
    return leasing(lease?.ttl ?? 0, sent, () => [origin])
  }

  /** Finds out from the store itself which runs a removal took. */
  const removing = <A, E>(kind: string, removal: Effect.Effect<A, E>) => {
    const note = (run: RunRecording) => {
      run.removedAt = ++recording.ticks
      const own = [...recording.removals].filter((each) => each.process === process)
      run.removalBegan = Math.min(run.removedAt, ...own.map(({ since }) => since))
      recording.reach(`removed: ${kind}`)
    }
    const look = (run: RunRecording) =>
      run.ref && run.removedAt === undefined
        ? Effect.catchAll(store.head(run.ref), () => Effect.sync(() => note(run)))
        : Effect.void
    return call(
      Effect.ensuring(
        removal,
        Effect.suspend(() => Effect.forEach(recording.runs, look))
      )
    )
  }

  const listening = (watch: Effect.Effect<void, never, Scope.Scope>) =>
    Effect.acquireRelease(
      Effect.sync(() => process.listeners++),
      () => Effect.sync(() => process.listeners--)
    ).pipe(Effect.zipRight(scenario.deaf ? Effect.void : watch))

  const faulty: SwarmStore.SwarmStore = {
    ...store,
    create,
    commit: (run, commit) =>
      Effect.suspend(() => call(store.commit(run, commit), () => noteCommit(run, commit), link.onCommit(run))).pipe(
        Effect.tapErrorTag("LeaseLost", () => Effect.sync(() => recording.reach("fenced commit")))
      ),
    acquire: (run, lease) =>
      leasing(
        lease.ttl,
        call(store.acquire(run, lease), () => grant([run], lease.token)),
        () => [run]
      ),
    renew: (run, lease) => leasing(lease.ttl, call(store.renew(run, lease)), () => [run]),
    release: (run, token) =>
      call(store.release(run, token), () => recording.at(run).token === token && grant([run], undefined)),
    claim: (signatures, lease, limit, turn) =>
      leasing(
        lease.ttl,
        call(store.claim(signatures, lease, limit, turn), (heads) => {
          grant(heads, lease.token)
          if (heads.length > 0) recording.reach("claim")
          if (heads.length === limit) recording.reach("claim: last place")
        }),
        (heads) => heads
      ),
    prune: (query) => removing("prune", store.prune(query)),
    delete: (key) => removing("delete", store.delete(key)),
    // The store orders the runs of one instant by their random uids, which no seed controls.
    list: (query) =>
      Effect.map(call(store.list(query)), (heads) =>
        heads.toSorted((a, b) => b.createdAt - a.createdAt || a.runId.localeCompare(b.runId))
      ),
    now: call(store.now),
    signatures: call(store.signatures),
    head: (key) => call(store.head(key)),
    archive: (run, archived) => call(store.archive(run, archived)),
    events: (...args) => call(store.events(...args)),
    bodies: (...args) => call(store.bodies(...args)),
    send: (run, request) =>
      call(store.send(run, request), () => {
        recording.reach("inbox")
        const { _tag } = JSON.parse(request.data)
        if (_tag === "ChildReport") recording.reports.add(request.id)
        if (_tag === "Cancel") recording.at(run).wasSentCancel = true
      }),
    inbox: (...args) => call(store.inbox(...args)),
    announce: (worker) => call(store.announce(worker)),
    workers: call(store.workers),
    saveCheckpoint: (run, checkpoint) => call(store.saveCheckpoint(run, checkpoint)),
    checkpointParts: (run, names) => call(store.checkpointParts(run, names)),
    watch: (run, change, notify) => listening(store.watch(run, change, notify)),
    watchDue: (notify) => listening(store.watchDue(notify))
  }

  return Context.add(Context.make(SwarmStore.SwarmStore, faulty), BudgetStore.BudgetStore, {
    charge: (id, accounts, amount) =>
      call(budgets.charge(id, accounts, amount), ({ _tag }) => {
        recording.reach(`shared budget: ${_tag}`)
        if (_tag === "Accepted") noteCharge(recording, id, { accounts, amount })
      }),
    correct: (id, amount) =>
      call(budgets.correct(id, amount), () => Object.assign(recording.charges.get(id) ?? {}, { amount })),
    read: (account) => call(budgets.read(account)),
    warn: (account, id) => call(budgets.warn(account, id))
  })
}
