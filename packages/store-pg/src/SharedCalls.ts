import type { StoreError } from "@effect-swarm/core"
import { GroupCommit } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import { isLockTimeout } from "./Faults.ts"
import type { Invocation, Writes } from "./Writes.ts"

interface Call extends GroupCommit.Call, Invocation {
  /** The run that it locks. */
  readonly key: string
}

/** A statement is closed at this many calls, or at this many bytes of events. */
const most = { calls: 64, bytes: 1024 * 1024 }

/** Every statement takes its locks in the same order, so no two can deadlock. */
const byKey = (a: Call, b: Call) => (a.key < b.key ? -1 : Number(a.key > b.key))

const bytesOf = ({ values }: Call) =>
  values.reduce<number>((sum, value) => sum + (value instanceof Uint8Array ? value.length : 0), 0)

const toStatements = (calls: ReadonlyArray<Call>) => {
  const statements: Array<Array<Call>> = []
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
export const sharedCalls = (invoke: Writes["invoke"]) => {
  let underWay = 0
  const queue = GroupCommit.make<Call>({
    transact: (calls) => Effect.map(invoke(calls), (results) => results.map(Effect.succeed)),
    schedule: (take, store) => {
      const send = () => toStatements(take()).forEach((calls) => Effect.runFork(store(calls)))
      if (underWay > 1) setImmediate(send)
      else queueMicrotask(send)
    },
    isOfOne: isLockTimeout,
    concurrency: "unbounded"
  })

  return <A>(key: string, name: string, values: ReadonlyArray<unknown>) =>
    Effect.async<A | null, StoreError>((resume) => {
      underWay++
      const settle = (result: GroupCommit.CallResult) => {
        underWay--
        resume(result)
      }
      queue({ key, name, values, resume: settle })
    })
}
