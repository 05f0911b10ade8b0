import * as Command from "@effect/cli/Command"
import { switches } from "./Flags.ts"
import { doctor } from "./syntax/Doctor.ts"
import { keeping } from "./syntax/Keeping.ts"
import { reading } from "./syntax/Reading.ts"
import { running } from "./syntax/Running.ts"
import { serving } from "./syntax/Serving.ts"
import { steering } from "./syntax/Steering.ts"

export const command = Command.withSubcommands(Command.make("effect-swarm"), [
  ...running,
  doctor,
  ...reading,
  ...steering,
  ...serving,
  ...keeping
])

/** Lets flags come before the command too, and reads `help COMMAND` as `COMMAND --help`. */
export const commandFirst = (args: ReadonlyArray<string>): ReadonlyArray<string> => {
  if (args[0] === "help") return [...args.slice(1), "--help"]
  const isValue = (index: number) => /^--[^=]+$/.test(args[index - 1] ?? "") && !switches.has(args[index - 1] ?? "")
  const at = args.findIndex((arg, index) => !arg.startsWith("-") && !isValue(index))
  return at > 0 ? [...args.slice(at, at + 1), ...args.toSpliced(at, 1)] : args
}
