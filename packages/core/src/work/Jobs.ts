import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Attempt } from "../domain/Attempt.ts"
import { mainChannel, type Write } from "../domain/Board.ts"
import type { Content } from "../domain/Task.ts"
import { InvalidValue } from "../domain/TaskErrors.ts"
import * as Value from "../domain/Value.ts"
import type { Abort } from "./Abort.ts"
import type { AnyAgent, AnyBinding, AnyReducer, Call, ReducerContext, Results, TaskContext } from "./Bindings.ts"
import { catchUp } from "./CatchUp.ts"
import * as Codec from "./Codec.ts"
import { converse } from "./Loop.ts"
import * as Notes from "./Notes.ts"
import { opening } from "./Opening.ts"
import { grantOf, type Session } from "./Session.ts"
import { checker } from "./Settings.ts"
import { Thread } from "./Thread.ts"
import { bindingNamed } from "./Workbench.ts"

export interface Done {
  readonly output: unknown
  readonly spawns: unknown
  readonly writes?: ReadonlyArray<Write>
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

const checkClaims = checker(Schema.Struct({ channel: Notes.Name, keys: Schema.Array(Notes.Name) }))

export const reducerJob = (session: Session, reducer: AnyReducer, input: unknown): Job => ({
  hear: () => Effect.void,
  work: (abort) =>
    Effect.flatMap(outputsOf(session), (bodies) => {
      const { attempt, bench, port } = session
      const outputs = attempt.results.map(({ binding: name, id }, index) => {
        const binding = bindingNamed(bench, name)
        return { id, binding, output: Codec.decode(binding?.output, bodies[index] ?? "null", "A dependency's output") }
      })
      const results: Results = recordOf(outputs.map(({ id, output }) => [id, { output }]))
      const queued: Array<unknown> = []
      const writes: Array<Write> = []
      let positions: ReadonlyMap<string, number> | undefined
      const extra = (
        call: <A>(effect: Effect.Effect<A, unknown>) => Call<A>
      ): Omit<ReducerContext, keyof TaskContext> => ({
        input,
        readChannel: (...request) =>
          call(
            Effect.suspend(() => Effect.map(Notes.readNotes(port, Notes.pageRequest(...request)), ({ notes }) => notes))
          ),
        readClaims: (channel) => call(Notes.readClaims(port, channel)),
        post: (note) =>
          void writes.push({ _tag: "Post", note: Notes.newNote(note, attempt.plan.group ?? mainChannel) }),
        offerClaims: (channel, keys) =>
          void writes.push({ _tag: "Offer", ...checkClaims({ channel, keys }, "offerClaims") }),
        freeClaims: (channel) =>
          void writes.push({ _tag: "Free", channel: checkClaims({ channel, keys: [] }, "freeClaims").channel }),
        settled: recordOf(
          attempt.settled.map(([id, settled]) => [id, settled.error ? structuredClone(settled) : settled])
        ),
        spawn: (requests) => {
          if (!Array.isArray(requests)) throw new InvalidValue({ message: "context.spawn takes an array of requests." })
          for (const request of requests) queued.push(request)
        },
        storedOutputOf: (taskId) => {
          positions ??= new Map(attempt.results.map(({ id }, index) => [id, index]))
          const body = bodies[positions.get(taskId) ?? -1]
          return body === undefined ? undefined : Value.decode(body)
        },
        resultsOf: (wanted: AnyBinding) =>
          outputs
            .filter(({ binding }) => binding === wanted)
            .map(({ id, output }): { id: string; output: any } => ({ id, output }))
      })
      const output = session.handle("execute", abort, extra, (context) => reducer.execute(results, context))
      return Effect.map(output, (value) => ({ output: value, spawns: queued, writes }))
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
      const { seen, ...board } = yield* catchUp(session, grantOf(session, agent))
      const data = {
        ...board,
        input: content.input === undefined ? undefined : Value.encodeWhole(content.input, "input"),
        results: attempt.results.map(({ id }, index) => [id, outputs[index] ?? "null"] as const),
        failures: failuresOf(attempt)
      }
      yield* thread.prompt("task", opening(content.prompt ?? "", data), seen)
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
