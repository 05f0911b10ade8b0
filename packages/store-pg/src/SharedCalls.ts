import type { StoreError } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Batches from "./Batches.ts"
import type { Database } from "./Database.ts"
import { isLockTimeout } from "./Faults.ts"
import type { Invocation } from "./Writes.ts"

interface Request extends Invocation {
  /** The run that it locks. */
  readonly key: string
}

interface Call {
  readonly request: Request
}

/** A statement is closed at this many calls, or at this many bytes of events. */
const most = { calls: 64, bytes: 1024 * 1024 }

/** Every statement takes its locks in the same order, so no two can deadlock. */
const byKey = ({ request: a }: Call, { request: b }: Call) => (a.key < b.key ? -1 : Number(a.key > b.key))

const bytesOf = ({ request: { values } }: Call) =>
  values.reduce<number>((sum, value) => sum + (value instanceof Uint8Array ? value.length : 0), 0)

const toStatements = <C extends Call>(calls: ReadonlyArray<C>) => {
  const statements: Array<Array<C>> = []
  let bytes = 0
  for (const call of calls.toSorted(byKey)) {
    const [last, added] = [statements.at(-1), bytesOf(call)]
    if (last && last.length < most.calls && bytes + added <= most.bytes) {
      last.push(call)
      bytes += added
    } else {
      statements.push([call])
      bytes = added
    }
  }
  return statements
}

/**
 * A call of one of the store's functions leaves at once if none is under way. Otherwise it shares a statement with the
 * others of this turn of the event loop. A refusal is a function's result.
 */
export const sharedCalls = ({ doubt, invoke }: Pick<Database, "doubt" | "invoke">) => {
  const share = Batches.make<Request>({
    transact: (calls) => Effect.map(invoke(calls), (results) => results.map(Effect.succeed)),
    defer: (send, underWay) => (underWay > 1 ? setImmediate(send) : queueMicrotask(send)),
    divide: toStatements,
    isOfOne: isLockTimeout,
    doubt
  })

  return <A>(key: string, name: string, values: ReadonlyArray<unknown>) =>
    share<A | null, StoreError>({ key, name, values })
}
