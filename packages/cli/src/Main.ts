import * as CliConfig from "@effect/cli/CliConfig"
import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as ValidationError from "@effect/cli/ValidationError"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import * as NodePath from "@effect/platform-node/NodePath"
import * as NodeTerminal from "@effect/platform-node/NodeTerminal"
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as Predicate from "effect/Predicate"
import { constants } from "node:os"
import { stripVTControlCharacters } from "node:util"
import * as CommandLine from "./flags/CommandLine.ts"
import * as Flags from "./flags/Flags.ts"
import { manifest } from "./modules/Package.ts"
import { CommandError } from "./terminal/CommandError.ts"
import * as Remedies from "./terminal/Remedies.ts"
import * as Screen from "./terminal/Screen.ts"

const services = Layer.mergeAll(
  NodeFileSystem.layer,
  NodePath.layer,
  NodeTerminal.layer,
  CliConfig.layer({ showBuiltIns: false, isCaseSensitive: true }),
  Logger.replace(Logger.defaultLogger, Logger.map(Logger.logfmtLogger, Screen.unsafeNote))
)

/** A message may quote anyone's text, so only what is known to be a list gets more than one line. */
const linesOf = (error: unknown): Array<string> => {
  const message = Screen.masked(Remedies.explain(error))
  const details = error instanceof CommandError ? (error.details ?? []) : []
  const isList = Predicate.isTagged(error, "InvalidGraph")
  return [...(isList ? message.split("\n") : [message]), ...details.map((line) => `  ${line}`)].map(Screen.oneLine)
}

const explain = (cause: Cause.Cause<unknown>) => {
  process.exitCode = 1
  const error = Cause.squash(cause)
  if (ValidationError.isValidationError(error)) return Screen.note(CommandLine.helpHint)
  return Screen.note(Cause.isFailure(cause) ? linesOf(error).join("\n") : Screen.masked(Cause.pretty(cause)))
}

/** A failure prints its message, and sets the exit code. */
export const explained = (effect: Effect.Effect<void, unknown>): Effect.Effect<void> =>
  Effect.catchAllCause(effect, explain)

/** Parses the arguments, as `CommandLine` has spelt them, and runs the command. */
export const execute = <Name extends string, E, A>(
  command: Command.Command<Name, never, E, A>,
  args: ReadonlyArray<string>
): Effect.Effect<void, unknown> =>
  Console.consoleWith((original) => {
    const flags = Arr.takeWhile(args, (arg) => arg !== "--")
    if (flags.includes("--json=true") && !flags.includes("--help")) Screen.reserveStdout()
    // The parser colours its text even for a pipe, and quotes arguments, which may hold a password.
    const plain = (parts: ReadonlyArray<unknown>) => stripVTControlCharacters(parts.map(String).join(" ")).trimEnd()
    const forHandler: Console.Console = {
      ...original,
      error: (...parts) => Screen.note(Screen.oneLine(Screen.masked(plain(parts))))
    }
    const forParser: Console.Console = { ...forHandler, log: (...parts) => original.log(plain(parts)) }
    const handled = Command.transformHandler(command, (handler) => Console.withConsole(handler, forHandler))
    const run = Command.run(handled, { name: "effect-swarm", version: manifest.version })
    return Console.withConsole(run(["", "", ...args]), forParser)
  }).pipe(Effect.provide(services))

/** Under npm one Ctrl-C arrives twice, so only a later one means "stop now". */
const echoMillis = 1000

/**
 * Runs a program as the process. A signal or a closed pipe interrupts it, so that its layers close, and exits with 128
 * plus the signal's number.
 */
export const run = (program: Effect.Effect<void>): void => {
  const fiber = Effect.runFork(program)

  let stop: { readonly at: number; readonly code: number; readonly isFailure?: boolean } | undefined
  const onSignal = (signal: NodeJS.Signals) => {
    if (stop && signal === "SIGINT" && Date.now() - stop.at > echoMillis) process.exit(stop.code)
    stop ??= { at: Date.now(), code: 128 + constants.signals[signal] }
    fiber.unsafeInterruptAsFork(fiber.id())
  }
  const onWriteError = (error: NodeJS.ErrnoException) => {
    if (!stop && error.code !== "EPIPE") {
      // Whatever became of the run, its result was lost.
      stop = { at: Date.now(), code: 1, isFailure: true }
      Screen.unsafeNote(`The output cannot be written: ${error.message}`)
    }
    onSignal("SIGPIPE")
  }
  process.on("SIGINT", onSignal).on("SIGTERM", onSignal).on("SIGHUP", onSignal)
  process.stdout.on("error", onWriteError)
  process.stderr.on("error", onWriteError)

  // Effect's waits don't keep Node alive, and a module's own timers and sockets must not.
  setInterval(() => {}, 2 ** 30)
  fiber.addObserver(() =>
    Screen.whenFlushed(() => process.exit(stop?.isFailure ? stop.code : (process.exitCode ?? stop?.code)))
  )
}

/** Runs a command as the process. A failure prints its message and exits with 1, and a signal interrupts it. */
export const main = <Name extends string, E, A>(
  command: Command.Command<Name, never, E, A>,
  args: ReadonlyArray<string> = process.argv.slice(2)
): void => run(explained(execute(command, CommandLine.withFlags(Options.all(Flags.driving), args))))
