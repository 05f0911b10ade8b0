import * as Effect from "effect/Effect"
import type { Attempt } from "../domain/Attempt.ts"
import type { Content } from "../domain/Task.ts"
import { InvalidValue } from "../domain/TaskErrors.ts"
import * as Value from "../domain/Value.ts"
import type { Abort } from "./Abort.ts"
import type { AnyAgent, AnyBinding, AnyReducer, ReducerContext, Results } from "./Bindings.ts"
import * as Codec from "./Codec.ts"
import { converse } from "./Loop.ts"
import { opening } from "./Opening.ts"
import type { Session } from "./Session.ts"
import { Thread } from "./Thread.ts"
import { bindingNamed } from "./Workbench.ts"

export interface Done {
  readonly output: unknown
  readonly spawns: unknown
}

/** The part of an attempt that differs between a reducer and an agent. `work` may be asked for again after `hear`. */
export interface Job {
  readonly work: (abort: Abort) => Effect.Effect<Done, unknown>
  readonly hear: (sequences: ReadonlyArray<number>) => Effect.Effect<void>
}

const outputsOf = ({ attempt, port }: Session) => port.bodies(attempt.results.map(({ output }) => output))

const recordOf = <A>(entries: Iterable<readonly [string, A]>) => {
  const record: Record<string, A> = Object.create(null)
  for (const [key, value] of entries) record[key] = value
  return record
}

export const reducerJob = (session: Session, reducer: AnyReducer, input: unknown): Job => ({
  hear: () => Effect.void,
  work: (abort) =>
    Effect.flatMap(outputsOf(session), (bodies) => {
      const { attempt, bench } = session
      const outputs = attempt.results.map(({ binding: name, id }, index) => {
        const binding = bindingNamed(bench, name)
        return { id, binding, output: Codec.decode(binding?.output, bodies[index] ?? "null", "A dependency's output") }
      })
      const results: Results = recordOf(outputs.map(({ id, output }) => [id, { output }]))
      const queued: Array<unknown> = []
      const extra: Pick<ReducerContext, "input" | "settled" | "spawn" | "resultsOf"> = {
        input,
        settled: recordOf(
          attempt.settled.map(([id, settled]) => [id, settled.error ? structuredClone(settled) : settled])
        ),
        spawn: (requests) => {
          if (!Array.isArray(requests)) throw new InvalidValue({ message: "context.spawn takes an array of requests." })
          for (const request of requests) queued.push(request)
        },
        resultsOf: (wanted: AnyBinding) =>
          outputs
            .filter(({ binding }) => binding === wanted)
            .map(({ id, output }): { id: string; output: any } => ({ id, output }))
      }
      const output = session.handle("execute", abort, extra, (context) => reducer.execute(results, context))
      return Effect.map(output, (value) => ({ output: value, spawns: queued }))
    })
})

const failuresOf = ({ settled }: Attempt) =>
  settled
    .filter(([, { status }]) => status !== "completed")
    .map(([id, { error, status }]) => [id, JSON.stringify({ status, error: error?.message })] as const)

export const agentJob = (session: Session, agent: AnyAgent, input: unknown, content: Content): Effect.Effect<Job> =>
  Effect.gen(function* () {
    const { attempt } = session
    const thread = yield* Thread.load(session)
    if (!thread.task) {
      const outputs = yield* outputsOf(session)
      const data = {
        input: content.input === undefined ? undefined : Value.encodeWhole(content.input, "input"),
        results: attempt.results.map(({ id }, index) => [id, outputs[index] ?? "null"] as const),
        failures: failuresOf(attempt)
      }
      yield* thread.prompt("task", opening(content.prompt ?? "", data))
    }
    return {
      hear: (sequences) => thread.hear(sequences),
      work: (abort) =>
        Effect.gen(function* () {
          const output = yield* converse({ agent, thread, input, policy: attempt.policy, abort })
          const { spawn } = agent
          const spawns =
            spawn && (yield* session.handle("spawn", abort, { input }, (context) => spawn(output, context)))
          return { output, spawns: spawns ?? [] }
        })
    }
  })
