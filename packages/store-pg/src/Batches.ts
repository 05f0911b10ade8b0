import { GroupCommit } from "@effect-swarm/store-sql"
import * as Effect from "effect/Effect"
import type { RuntimeFiber } from "effect/Fiber"
import * as FiberId from "effect/FiberId"

interface Batch {
  callers: number
  fiber?: RuntimeFiber<void>
}

interface Call<Request> extends GroupCommit.Call {
  readonly request: Request
  isWanted: boolean
  batch?: Batch
}

export interface Options<Request> extends Pick<GroupCommit.Options<Request>, "transact" | "isOfOne"> {
  /** When to send what waits, given how many calls are under way with it. */
  readonly defer: (send: () => void, underWay: number) => void
  /** Divides the calls of one moment among statements. */
  readonly divide: <C extends { readonly request: Request }>(calls: ReadonlyArray<C>) => ReadonlyArray<ReadonlyArray<C>>
  /** Called when a caller leaves a statement that goes on for others, as its connection may be silent. */
  readonly doubt: () => void
}

/** Lets calls share a statement, which is interrupted once all of them have been. */
export const make = <Request>({ defer, divide, doubt, transact, ...rest }: Options<Request>) => {
  let underWay = 0

  const queue = GroupCommit.make<Call<Request>>({
    ...rest,
    transact: (calls) => transact(calls.map(({ request }) => request)),
    schedule: (take, store) =>
      defer(() => {
        for (const calls of divide(take().filter(({ isWanted }) => isWanted))) {
          const batch: Batch = { callers: calls.length }
          for (const call of calls) call.batch = batch
          batch.fiber = Effect.runFork(store(calls))
        }
      }, underWay),
    concurrency: "unbounded"
  })

  return <A, E>(request: Request) =>
    Effect.async<A, E>((resume) => {
      const leave = (result?: GroupCommit.CallResult) => {
        if (!call.isWanted) return
        call.isWanted = false
        underWay--
        const { batch } = call
        if (batch && --batch.callers === 0) batch.fiber?.unsafeInterruptAsFork(FiberId.none)
        else if (batch && !result) doubt()
        if (result) resume(result)
      }
      const call: Call<Request> = { request, isWanted: true, resume: leave }
      underWay++
      queue(call)
      return Effect.sync(leave)
    })
}
