import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { mainChannel } from "../domain/Board.ts"
import type { RunKey } from "../domain/Run.ts"
import * as Time from "../domain/Time.ts"
import * as Value from "../values/Value.ts"
import { type Answers, answersOf } from "./Answers.ts"
import { handOver } from "./Retention.ts"
import { viewAt } from "./Waiting.ts"
import { send } from "./Delivery.ts"
import { canDrive } from "./Takeover.ts"
import { persist } from "../services/Outages.ts"
import { importRun } from "./Exports.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { checkToolNames } from "../definition/Checks.ts"
import { newNote } from "../values/Notes.ts"
import { validated } from "../definition/Rules.ts"
import * as Arguments from "./Arguments.ts"
import { forksOf } from "./Forks.ts"
import { cancel, type Engine, lookUp } from "./Handles.ts"
import { queriesOf } from "./Queries.ts"
import type { PruneOptions, RequestOptions, Runs } from "./Types.ts"

const programFor = ({ program }: Engine, head: RunHead) =>
  canDrive(program, head, head.signature) ? program : undefined

export const sendAnswers = Effect.fnUntraced(function* (
  engine: Engine,
  head: RunHead,
  given: Answers,
  sender: RequestOptions,
  wait: number
) {
  const { program, scheduler } = engine
  const view = yield* persist(scheduler.timing, viewAt(scheduler, program?.bench, head))
  const toolNames = programFor(engine, head)?.bench.toolNames ?? view.state.control.rules.tools
  if (toolNames) yield* validated(() => checkToolNames(given.policy, toolNames))
  const request = Arguments.signed({ _tag: "Answers", answers: yield* answersOf(view, given) }, sender)
  return yield* send(scheduler, head, request, { program: programFor(engine, head), state: view.state, wait })
})

const prepare = Effect.fnUntraced(function* (engine: Engine, key: RunKey, options: RequestOptions | undefined) {
  const { wait = 30_000, ...sender } = yield* Arguments.request(options)
  const head = yield* lookUp(engine, key)
  // Only an id that the caller chose can have been answered before, anywhere in the journal.
  const earlier =
    sender.requestId === undefined
      ? Effect.succeed(undefined)
      : Effect.map(viewAt(engine.scheduler, undefined, head), ({ state }) => state)
  return { head, sender, wait: Time.millis(wait), earlier }
})

export const runsOf = (engine: Engine): Runs<any> => {
  const { scheduler } = engine
  const { store } = scheduler

  const answer: Runs["answer"] = (key, answers, options) =>
    Effect.gen(function* () {
      yield* Arguments.answers(answers)
      const { head, sender, wait } = yield* prepare(engine, key, options)
      const { status } = yield* sendAnswers(engine, head, answers, sender, wait)
      return { status }
    })

  const deliver = (key: RunKey, options: RequestOptions | undefined, request: Arguments.UnsignedRequest) =>
    Effect.gen(function* () {
      const { earlier, head, sender, wait } = yield* prepare(engine, key, options)
      return yield* send(scheduler, head, Arguments.signed(request, sender), {
        program: programFor(engine, head),
        state: yield* earlier,
        wait
      })
    })

  return {
    ...queriesOf(engine),
    ...forksOf(engine),
    answer,

    raiseBudget: (key, raiseBudget, options) => answer(key, { raiseBudget }, options),

    cancel: (key, options) =>
      Effect.gen(function* () {
        const { earlier, head, sender, wait } = yield* prepare(engine, key, options)
        return yield* cancel(engine, head, sender, { state: yield* earlier, wait })
      }),

    message: (key, taskId, text, options) =>
      Effect.gen(function* () {
        yield* Arguments.message({ taskId, text })
        const body = yield* validated(() => Value.encode(text, "The message").text)
        const { status } = yield* deliver(key, options, { _tag: "Message", taskId, text: body })
        return { status }
      }),

    post: (key, given, options) =>
      Effect.gen(function* () {
        const note = yield* validated(() => newNote(given, mainChannel))
        const { sequence, status } = yield* deliver(key, options, { _tag: "Post", note })
        // The note is the event after the request's outcome.
        return sequence === undefined ? { status } : { status, id: sequence + 1 }
      }),

    request: (key, { command, facet }, options) =>
      Effect.gen(function* () {
        yield* validated(() => Value.encode(command, "The request"))
        const { sequence, status } = yield* deliver(key, options, { _tag: "Facet", facet, command })
        return sequence === undefined ? { status } : { status, sequence }
      }),
    archive: (key, archived = true) =>
      Effect.flatMap(Effect.zipRight(Arguments.archived(archived), lookUp(engine, key)), (head) =>
        store.archive(head, archived)
      ),

    prune: (options: PruneOptions) =>
      Effect.gen(function* () {
        const { definition = engine.program?.bench.name, limit = 100, ...query } = yield* Arguments.prune(options)
        // A run that ends from now on has not handed over what others need of it.
        const before = Math.min(query.before, Math.floor(yield* Clock.currentTimeMillis) + 1)
        yield* handOver(scheduler, query.scope, ({ updatedAt }) => updatedAt < before)
        return yield* store.prune({ ...query, before, definition, limit })
      }),

    delete: (given) =>
      Effect.gen(function* () {
        const key = yield* Arguments.key(given)
        yield* handOver(scheduler, key.scope, ({ runId }) => runId === key.runId)
        yield* store.delete(key)
      }),

    import: (lines) => importRun(store, lines)
  }
}
