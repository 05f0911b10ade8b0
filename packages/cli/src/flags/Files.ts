import { Json } from "@effect-swarm/core/internal"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Stream from "effect/Stream"
import { createReadStream } from "node:fs"
import { Readable } from "node:stream"
import { CommandError, messageOf } from "../terminal/CommandError.ts"

const nameOf = (file: string) => (file === "-" ? "The input" : `The file "${file}"`)

/** The text of a file, or of stdin for `-`. */
export const text = (file: string): Stream.Stream<string, CommandError> => {
  const name = nameOf(file)
  const notUtf8 = new CommandError({
    message: `${name} is not UTF-8 text. If it is UTF-16, as the > of Windows PowerShell writes, save it as UTF-8.`
  })
  return Stream.fromReadableStream({
    evaluate: (): ReadableStream<string> =>
      Readable.toWeb(file === "-" ? process.stdin : createReadStream(file)).pipeThrough(
        new TextDecoderStream("utf-8", { fatal: true })
      ),
    onError: (error) =>
      Predicate.hasProperty(error, "code") && error.code === "ERR_ENCODING_INVALID_ENCODED_DATA"
        ? notUtf8
        : new CommandError({ message: `${name} cannot be read: ${messageOf(error)}` }),
    releaseLockOnEnd: true
  }).pipe(Stream.flatMap((piece) => (piece.includes("\0") ? Stream.fail(notUtf8) : Stream.succeed(piece))))
}

/** The same, read as JSON. The engine checks its shape. */
export const json = (file: string): Effect.Effect<any, CommandError> =>
  Effect.tryMap(Stream.mkString(text(file)), {
    try: (whole) => Json.parse(whole),
    catch: (error) => new CommandError({ message: `${nameOf(file)} cannot be read as JSON: ${messageOf(error)}` })
  })
