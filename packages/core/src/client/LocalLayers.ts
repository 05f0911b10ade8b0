// The definitions that this process has. Where one has no worker, a parent or a child of its runs asks it to drive them.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import * as FiberRef from "effect/FiberRef"
import type { Scope } from "effect/Scope"
import { isFinished, keyOf, type RunKey } from "../domain/Run.ts"
import { childrenOfTasks } from "../machine/Family.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { Owner } from "../scheduler/Owner.ts"
import type { Driver } from "../scheduler/Scheduler.ts"
import * as Events from "../services/Events.ts"
import { isAtRest, isDue } from "../services/Heads.ts"
import * as StoreClock from "../services/StoreClock.ts"
import { lookUp } from "./Handles.ts"
import type { Services } from "./Services.ts"
import { foldAt } from "./Snapshots.ts"
import { modeFor, standBy } from "./Takeover.ts"
import { endOf } from "./Waiting.ts"

interface Local {
  readonly owner: Owner
  readonly context: Context.Context<Services>
  /** The runs that it stands by for. */
  readonly awaited: Set<string>
  readonly alarms: FiberMap.FiberMap<string, void, never>
}

/** Effect takes a sleep of over 24 days for an endless one. */
const longestSleep = 24 * 60 * 60 * 1000

/** The simulator gives each of its processes a set of its own. */
export const localLayers = FiberRef.unsafeMake(new Set<Local>())

/** The swarms of the Promise API that have not been used yet, and so have no layer. */
export const unopened = new Set<{ readonly name: string; readonly open: () => Promise<unknown> }>()

export const register = Effect.fnUntraced(function* (
  context: Context.Context<Services>
): Effect.fn.Return<void, never, Scope> {
  const owner = Context.get(context, Owner)
  if (!owner.runner) return
  const local = { context, owner, awaited: new Set<string>(), alarms: yield* FiberMap.make<string, void, never>() }
  const layers = yield* FiberRef.get(localLayers)
  yield* Effect.acquireRelease(
    Effect.sync(() => layers.add(local)),
    () => Effect.sync(() => layers.delete(local))
  )
})

/** The run's head, unless the layer is on another store or has a version that doesn't fit. */
const headIn = ({ context }: Local, key: RunKey) => {
  const head = Effect.flatMap(lookUp(key), (found) => Effect.map(modeFor(found), (mode) => mode === "drive" && found))
  return Effect.orElseSucceed(Effect.provide(head, context), () => false as const)
}

/** A suspended run has no driver to fire its timers, or to wake its children for theirs. */
const keepTime = Effect.fnUntraced(function* (run: RunHead, driver: Driver | undefined) {
  yield* endOf(driver)
  const head = yield* Events.headOf(run)
  if (head.status !== "suspended") return
  for (const { definition = "", runId } of driver ? [] : childrenOfTasks((yield* foldAt(head)).state.family))
    yield* wake({ scope: head.scope, runId }, definition)
  // A request may have come just after the last look.
  const at = head.hasRequests ? 0 : head.wakeAt
  if (at === null) return
  yield* Effect.sleep(Math.min(at - (yield* StoreClock.now), longestSleep))
  yield* wake(keyOf(head), head.definition)
}, Effect.ignore)

const take = ({ alarms, awaited, context, owner }: Local, head: RunHead): void => {
  if (awaited.has(head.uid)) return
  awaited.add(head.uid)
  const { shifted } = Context.get(context, StoreClock.StoreClock)
  const taken = standBy(
    head,
    "drive",
    (latest) => isAtRest(latest) && (isFinished(latest.status) || !isDue(latest, shifted.unsafeCurrentTimeMillis()))
  )
  const kept = Effect.flatMap(taken, (driver) => FiberMap.run(alarms, head.uid, keepTime(head, driver)))
  owner.fork(Effect.ignore(Effect.provide(kept, context))).addObserver(() => awaited.delete(head.uid))
}

/** Has the run driven here once nobody else drives it, if this process has its definition and no worker for it. */
export const wake = Effect.fnUntraced(function* (key: RunKey, definition: string): Effect.fn.Return<void> {
  for (const { name, open } of unopened) if (name === definition) yield* Effect.ignore(Effect.tryPromise(open))
  const layers = yield* FiberRef.get(localLayers)
  const named = [...layers].filter(({ owner }) => owner.definition?.name === definition && !owner.isClosed())
  const idle = named.filter(({ owner }) => owner.workers.size === 0)
  if (idle.length === 0) return
  for (const local of named) if (!idle.includes(local) && (yield* headIn(local, key))) return
  for (const local of idle) {
    const head = yield* headIn(local, key)
    if (head) return take(local, head)
  }
})
