import type { RunKey, Runs } from "@effect-swarm/core"
import { Json } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Stream from "effect/Stream"
import { messageOf } from "../CommandError.ts"
import * as Files from "../Files.ts"
import * as Values from "../Values.ts"
import { actOn, type Sender } from "./Acting.ts"
import { newKey, refuse } from "./Common.ts"

interface CopyInput extends Sender {
  readonly source: string
  /** The new run's. */
  readonly runId: string | undefined
  readonly retryTask: ReadonlyArray<string>
}

interface ForkInput
  extends CopyInput, Readonly<Record<"task" | "prompt" | "input" | "output" | "edits", string | undefined>> {
  readonly at: number | undefined
}

/** The engine checks each edit. */
const editsIn = (file: string) =>
  Stream.mkString(Files.text(file)).pipe(
    Effect.tryMap({
      try: (text): any => Json.parse(text),
      catch: (error) => refuse(`The file "${file}" cannot be read as JSON: ${messageOf(error)}`)
    }),
    Effect.filterOrFail(
      (edits): boolean => Predicate.isRecord(edits),
      () => refuse(`"${file}" must hold an object of edits by task id, such as {"a":{"prompt":"Be brief."}}.`)
    )
  )

const editsOf = ({ edits: file, input, output, prompt, task }: ForkInput) =>
  Effect.gen(function* () {
    const edits: Record<string, Runs.Edit> = file === undefined ? {} : yield* editsIn(file)
    if ((task === undefined) !== ((prompt ?? input ?? output) === undefined)) {
      return yield* refuse("An edit needs both --task, and what to change: --prompt, --input or --output.")
    }
    if (task === undefined) return edits
    if (Object.hasOwn(edits, task)) return yield* refuse(`Both --task and --edits change "${task}". Keep one.`)
    const edit = { prompt, input: yield* Values.json("input", input), output: yield* Values.json("output", output) }
    return { ...edits, [task]: edit }
  })

type Copy = (swarm: Runs.Runs, source: RunKey, runId: string) => Effect.Effect<unknown, Error>

const branch = (input: CopyInput, relation: string, copy: Copy) => {
  const key = newKey(input)
  const source = { ...key, runId: input.source }
  const done = { text: `Run ${key.runId} is ${relation} of ${source.runId}.` }
  return actOn(input, source, (swarm) => Effect.as(copy(swarm, source, key.runId), done), key)
}

export const fork = (input: ForkInput) =>
  Effect.flatMap(editsOf(input), (edits) =>
    branch(input, "a fork", (swarm, source, runId) =>
      swarm.fork(source, { runId, edits, atSequence: input.at, retryTaskIds: input.retryTask })
    )
  )

export const rerun = (input: CopyInput) =>
  branch(input, "a rerun", (swarm, source, runId) => swarm.rerun(source, { runId, retryTaskIds: input.retryTask }))
