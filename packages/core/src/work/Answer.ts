import * as Either from "effect/Either"
import { type AssistantMessage, textOf } from "../domain/Message.ts"
import * as Value from "../domain/Value.ts"
import type { AnyAgent } from "./Bindings.ts"
import * as Codec from "./Codec.ts"
import { jsonIn } from "./JsonInText.ts"
import { withoutNulls } from "./Readings.ts"

export const instructionsOf = ({ instructions, output }: AnyAgent): string => {
  const format =
    output &&
    `Give your final answer as JSON and nothing else. It must fit this JSON Schema:\n${JSON.stringify(Codec.jsonSchemaOf(output))}`
  return [instructions, format].filter(Boolean).join("\n\n")
}

export const outputAttemptsOf = ({ maxOutputAttempts = 3 }: AnyAgent): number => maxOutputAttempts

export const cutOffAnswer = "Your answer was cut off by the output token limit. Give a shorter one."

/** Local servers can leave a model's thoughts in its text. A chat template may have written their opening tag itself. */
const withoutThoughts = (written: string) => {
  const isOpened = written.trimStart().startsWith("<think>")
  const end = isOpened ? written.indexOf("</think>") : written.search(/^<\/think>\r?$/m)
  if (end < 0) return isOpened ? "" : written
  if (!isOpened && written.lastIndexOf("<think>", end) >= 0) return written
  return written.slice(end + "</think>".length).trimStart()
}

/** The text of a reply that is meant as the answer. */
export const answerIn = ({ content }: AssistantMessage): string =>
  withoutThoughts(textOf(content.filter((part) => !(part.type === "text" && part.commentary))))

/** The output in a reply that has no calls, or what to tell the model about it. */
export const outputOf = (
  { output }: AnyAgent,
  message: AssistantMessage,
  finish: string
): Either.Either<unknown, string> => {
  if (finish === "length") return Either.left(cutOffAnswer)
  const answer = answerIn(message)
  if (answer.trim() === "") return Either.left("Your reply held no answer.")
  if (!output) return Either.right(answer)
  const decode = (value: unknown) =>
    Codec.attempt(() => {
      const hasNulls = answer.includes("null") && Value.encode(value, "Your answer").text.includes(":null")
      const meant = hasNulls ? withoutNulls(Codec.jsonSchemaOf(output), value) : value
      return Codec.fromWritten(output, meant, "Your answer", false)
    }).pipe(Either.mapLeft(({ message }) => message))
  // A Schema for a string also takes the bare text.
  return Either.orElse(Either.flatMap(jsonIn(answer), decode), (problem) =>
    Either.mapLeft(decode(answer.trim()), () => problem)
  )
}
