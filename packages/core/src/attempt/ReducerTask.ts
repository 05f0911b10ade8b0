import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { mainChannel, type Write } from "../domain/Board.ts"
import { InvalidInput } from "../domain/RunErrors.ts"
import type { Result } from "../domain/Snapshot.ts"
import * as Value from "../values/Value.ts"
import type { AnyBinding, AnyReducer, Call, ReducerContext, Results, TaskContext } from "../definition/Bindings.ts"
import * as Codec from "../values/Codec.ts"
import { andThen } from "./FastPath.ts"
import { type Job, outputsOf } from "./Work.ts"
import * as Notes from "../values/Notes.ts"
import { Planner } from "../definition/NewTasks.ts"
import type { Session } from "../runtime/Execution.ts"
import { checker } from "../definition/Rules.ts"
import { bindingNamed } from "../definition/Definition.ts"

type ToCall = <A>(effect: Effect.Effect<A, unknown>) => Call<A>

const recordOf = <A>(entries: Iterable<readonly [string, A]>) => {
  const record: Record<string, A> = Object.create(null)
  for (const [key, value] of entries) record[key] = value
  return record
}

const checkClaims = checker(Schema.Struct({ channel: Notes.Name, keys: Schema.Array(Notes.Name) }))

/** The board as a reducer sees it. Its writes only queue. */
const boardOf = ({ attempt, port }: Session, toCall: ToCall, writes: Array<Write>) =>
  ({
    readChannel: (...request) => toCall(Effect.suspend(() => Notes.readChannel(port, Notes.pageRequest(...request)))),
    readClaims: (channel) => toCall(Notes.readClaims(port, channel)),
    post: (note) => void writes.push({ _tag: "Post", note: Notes.newNote(note, attempt.plan.group ?? mainChannel) }),
    offerClaims: (channel, keys) =>
      void writes.push({ _tag: "Offer", ...checkClaims({ channel, keys }, "offerClaims") }),
    freeClaims: (channel) =>
      void writes.push({ _tag: "Free", channel: checkClaims({ channel, keys: [] }, "freeClaims").channel })
  }) satisfies Partial<ReducerContext>

const notDefined =
  "resultsOf was given a binding that is not in the definition. Pass the very object that is in `agents` or `reducers`, not one that it was copied from."

/** What a reducer is given of its dependencies, from their stored outputs. */
const dependenciesOf = ({ attempt, bench }: Session, bodies: ReadonlyArray<string>) => {
  const outputs = attempt.results.map(({ binding: name, forced, id }, index) => {
    const binding = bindingNamed(bench, name)
    const output = Codec.decode(binding?.output, bodies[index] ?? "null", "A dependency's output")
    const result: Result<any> = forced ? { output, forced } : { output }
    return { id, binding, result }
  })
  let positions: ReadonlyMap<string, number> | undefined
  const results: Results = recordOf(outputs.map(({ id, result }) => [id, result]))
  return {
    results,
    settled: recordOf(attempt.settled.map(([id, settled]) => [id, settled.error ? structuredClone(settled) : settled])),
    storedOutputOf: (taskId: string) => {
      positions ??= new Map(attempt.results.map(({ id }, index) => [id, index]))
      const body = bodies[positions.get(taskId) ?? -1]
      return body === undefined ? undefined : Value.decode(body)
    },
    resultsOf: (wanted: AnyBinding) => {
      if (![...bench.agents.values(), ...bench.reducers.values()].includes(wanted))
        throw new InvalidInput({ message: notDefined })
      return outputs.filter(({ binding }) => binding === wanted).map(({ id, result }) => ({ id, ...result }))
    }
  }
}

export const reducerJob = (session: Session, reducer: AnyReducer, input: unknown): Job => ({
  hear: () => Effect.void,
  work: (abort) =>
    andThen(outputsOf(session), (bodies) => {
      const { results, resultsOf, settled, storedOutputOf } = dependenciesOf(session, bodies)
      const spawns = new Planner(session.bench, session.attempt.taskId)
      const writes: Array<Write> = []
      const extra = (toCall: ToCall): Omit<ReducerContext, keyof TaskContext> =>
        Object.assign(boardOf(session, toCall, writes), {
          input,
          settled,
          resultsOf,
          storedOutputOf,
          spawn: (requests: unknown) => void spawns.add(requests)
        })
      const output = session.handleNow("execute", abort, extra, (context) => reducer.execute(results, context))
      return andThen(output, (value) => {
        session.hasReturned = true
        return Effect.succeed({ output: value, spawns, writes })
      })
    })
})
