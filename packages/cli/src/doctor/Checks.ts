// Each check runs an agent as a user's would run, and says what came of it.
import { type Agent, Model, type Reducer, Tool } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Format from "../terminal/Format.ts"
import * as Remedies from "../terminal/Remedies.ts"

export interface Verdict {
  /** A warning is something that agents can do without. */
  readonly status: "ok" | "warning" | "failed" | "skipped"
  readonly detail: string
  readonly remedy?: string
}

/** What the checks share. */
export interface Trial {
  readonly model: Model.Model
  readonly context: Reducer.Context
  /** Every reply so far. */
  readonly replies: Array<{ readonly reply: Model.Reply; readonly isStreamed: boolean }>
}

type Check = (trial: Trial) => Effect.Effect<Verdict, Error>

const ok = (detail: string): Verdict => ({ status: "ok", detail })

const warning = (detail: string, remedy: string): Verdict => ({ status: "warning", detail, remedy })

const failed = (detail: string, remedy: string): Verdict => ({ status: "failed", detail, remedy })

const quoted = (answer: unknown) => Format.brief(JSON.stringify(answer), 60)

type Shape = Pick<Agent.Any, "tools" | "output" | "maxSteps">

/** Gives an agent's answer, and adds its replies to the trial's. */
const ask = (
  { context, model, replies }: Trial,
  prompt: Model.Prompt,
  shape: Shape = {},
  onText?: (text: string) => void
): Effect.Effect<unknown, Error> => {
  const generate = (request: Model.Request) =>
    Effect.tap(Model.generate(model, { ...request, onText }), (reply) =>
      replies.push({ reply, isStreamed: onText !== undefined })
    )
  return context.runAgent({ maxOutputAttempts: 2, ...shape, model: { ...model, generate } }, { prompt })
}

/** Gives what came of some asking, and the replies that led to it. */
const withReplies = Effect.fnUntraced(function* ({ replies }: Trial, asking: Effect.Effect<unknown, Error>) {
  const from = replies.length
  const answer = yield* asking
  return { answer, own: replies.slice(from).map(({ reply }) => reply) }
})

const text: Check = (trial) =>
  Effect.map(ask(trial, "Say hello, in one short sentence."), (answer) => ok(`It said ${quoted(answer)}.`))

const streaming: Check = Effect.fnUntraced(function* (trial) {
  const pieces: Array<string> = []
  const outcome = yield* Effect.either(ask(trial, "Name five colours, in one line.", {}, (piece) => pieces.push(piece)))
  if (outcome._tag === "Left") {
    if (outcome.left.name !== "ModelReplyLost") return yield* Effect.fail(outcome.left)
    return failed(
      "It answers a whole request, but gave no whole stream.",
      "Check that the server, and any proxy on the way, supports server-sent events. Agents stream only with onToken."
    )
  }
  return pieces.length > 1
    ? ok(`The reply came in ${pieces.length} pieces.`)
    : warning("The reply came in one piece.", "For live text, turn off buffering in any proxy on the way.")
})

const callsIn = ({ content }: Model.Reply) => content.filter(({ type }) => type === "tool-call").length

/** Gives how often the tool ran, and the most calls in one reply. */
const withFiles = Effect.fnUntraced(function* (trial: Trial, prompt: string) {
  let ran = 0
  const read_file = Tool.make({
    description: "Reads a text file.",
    parameters: Schema.Struct({ path: Schema.String }),
    idempotent: true,
    execute: () => `Note ${++ran}: tea is brewed from dried leaves.`
  })
  // A model whose calls stay in its text gives no answer either.
  const asking = Effect.catchIf(
    ask(trial, prompt, { tools: { read_file }, maxSteps: 3 }),
    ({ name }) => name === "InvalidOutput" && ran === 0,
    () => Effect.void
  )
  const { own } = yield* withReplies(trial, asking)
  return { ran, most: Math.max(...own.map(callsIn)) }
})

const toolCall: Check = (trial) =>
  Effect.map(withFiles(trial, "Read a.md with your tool, and say what it is about."), ({ most, ran }) => {
    if (ran > 0) return ok("It called the tool, took the result and answered.")
    return failed(
      most > 0 ? "Its calls had the wrong name or arguments." : "It did not call the tool.",
      "Use a model that was trained for tools. llama.cpp needs --jinja, and vLLM --enable-auto-tool-choice with a parser."
    )
  })

const parallelCalls: Check = (trial) =>
  Effect.map(
    withFiles(trial, "Read a.md and b.md with two calls of your tool, both in your first reply. Then compare them."),
    ({ most, ran }) =>
      most > 1 && ran > 1
        ? ok(`It made ${most} calls in one reply, and took their results.`)
        : warning(
            "It did not make two calls in one reply.",
            "Its agents take a step for each call, so allow them more steps."
          )
  )

const Fruit = Schema.Struct({
  colour: Schema.Literal("yellow", "blue"),
  edible: Schema.Boolean,
  note: Schema.optional(Schema.String.pipe(Schema.maxLength(40)))
})

const typedOutput: Check = (trial) =>
  Effect.map(withReplies(trial, ask(trial, "Describe a ripe banana.", { output: Fruit })), ({ answer, own }) =>
    own.length === 1
      ? ok(`It gave ${quoted(answer)}.`)
      : warning("Only its second answer fitted the Schema.", "Give its agents a higher maxOutputAttempts.")
  )

/** A red square of 64 pixels. */
const redPng =
  "iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAIAAAAlC+aJAAAATElEQVR42u3PQQ0AAAgEoNP+nTWCbzdoQE1+6wgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIHBZShQF/CY4YrwAAAABJRU5ErkJggg=="

const image: Check = (trial) => {
  const data = new Uint8Array(Buffer.from(redPng, "base64"))
  const prompt = [
    { type: "file", mediaType: "image/png", data },
    { type: "text", text: "What colour is this image? Answer in one English word." }
  ] as const
  const remedy = "If your agents need images, use a model that reads them."
  return ask(trial, prompt).pipe(
    Effect.map((answer) =>
      /\bred\b/i.test(String(answer))
        ? ok("It named the colour of a red square.")
        : warning(`It took the image of a red square, but said ${quoted(answer)}.`, remedy)
    ),
    Effect.catchIf(
      (error) => error.name === "ModelRejected",
      (error) => Effect.succeed(warning(`It takes no image: ${Remedies.split(error).detail}`, remedy))
    )
  )
}

const usage: Check = ({ replies }) =>
  Effect.sync(() => {
    const lacking = replies.filter(({ reply }) => !reply.usage)
    if (lacking.length === 0) return ok("It counted the tokens of every call.")
    const which = lacking.every(({ isStreamed }) => isStreamed)
      ? "a streamed call"
      : Format.plural(lacking.length, "call")
    return warning(
      `It reported no usage for ${which}.`,
      "Budgets count such a call at its whole estimate. Have the server report usage, or lower maxOutputTokens."
    )
  })

const price: Check = ({ model }) =>
  Effect.map(Model.priceOf(model, 0), (known) =>
    known
      ? ok(`$${known.input} in and $${known.output} out, for a million tokens.`)
      : warning(
          "It has no known price.",
          "A usd budget needs one: Models.make(id, { price: { input: 0, output: 0 } })."
        )
  )

const smallWindow = 8192

const window: Check = Effect.fnUntraced(function* (trial) {
  // Some servers are asked for their window only once a prompt is large.
  if (trial.model.contextWindow === undefined) yield* ask(trial, `${"One, two, three, four. ".repeat(150)}Say hello.`)
  const { contextWindow } = trial.model
  if (contextWindow === undefined)
    return warning(
      "Its window is not known.",
      "Give the model a contextWindow, so that a long conversation is fitted to it."
    )
  const detail = `${contextWindow.toLocaleString("en-US")} tokens.`
  return contextWindow >= smallWindow
    ? ok(detail)
    : warning(
        `Only ${detail}`,
        "Agents will soon lose their earlier steps. Set OLLAMA_CONTEXT_LENGTH, or llama.cpp's -c."
      )
})

/** In the order in which they run. */
export const checks: Readonly<Record<string, Check>> = {
  text,
  streaming,
  "tool call": toolCall,
  "parallel calls": parallelCalls,
  "typed output": typedOutput,
  image,
  usage,
  price,
  window
}
