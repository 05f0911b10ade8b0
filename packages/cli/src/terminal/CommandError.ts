import * as Data from "effect/Data"
import * as Predicate from "effect/Predicate"

/** The command can't do what was asked. The message is one line, and `details` follow it, such as a command to paste. */
export class CommandError extends Data.TaggedError("CommandError")<{
  readonly message: string
  readonly details?: ReadonlyArray<string>
}> {}

export const messageOf = (error: unknown): string =>
  String(Predicate.hasProperty(error, "message") && error.message ? error.message : error)

export const refuse = (message: string, ...details: ReadonlyArray<string>) => new CommandError({ message, details })
