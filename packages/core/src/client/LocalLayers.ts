// The definitions that this process has. Where one has no worker, a parent or a child of its runs asks it to drive them.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import type { Scope } from "effect/Scope"
import type { RunKey } from "../domain/Run.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { Owner } from "../scheduler/Owner.ts"
import { lookUp } from "./Handles.ts"
import type { Services } from "./Services.ts"
import { modeFor, standBy } from "./Takeover.ts"

interface Local {
  readonly owner: Owner
  readonly context: Context.Context<Services>
  /** The runs that it stands by for. */
  readonly awaited: Set<string>
}

/** The simulator gives each of its processes a set of its own. */
export const localLayers = FiberRef.unsafeMake(new Set<Local>())

/** The swarms of the Promise API that have not been used yet, and so have no layer. */
export const unopened = new Set<{ readonly name: string; readonly open: () => Promise<unknown> }>()

export const register = (context: Context.Context<Services>): Effect.Effect<void, never, Scope> => {
  const local = { context, owner: Context.get(context, Owner), awaited: new Set<string>() }
  if (!local.owner.runner) return Effect.void
  return Effect.flatMap(FiberRef.get(localLayers), (layers) =>
    Effect.acquireRelease(
      Effect.sync(() => layers.add(local)),
      () => Effect.sync(() => layers.delete(local))
    )
  )
}

/** The run's head, unless the layer is on another store or has a version that doesn't fit. */
const headIn = ({ context }: Local, key: RunKey) => {
  const head = Effect.flatMap(lookUp(key), (found) => Effect.map(modeFor(found), (mode) => mode === "drive" && found))
  return Effect.orElseSucceed(Effect.provide(head, context), () => false as const)
}

const take = ({ awaited, context, owner }: Local, head: RunHead) => {
  if (awaited.has(head.uid)) return
  awaited.add(head.uid)
  owner.fork(Effect.ignore(Effect.provide(standBy(head, "drive"), context))).addObserver(() => awaited.delete(head.uid))
}

/** Has the run driven here once nobody else drives it, if this process has its definition and no worker for it. */
export const wake = Effect.fnUntraced(function* (key: RunKey, definition: string) {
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
