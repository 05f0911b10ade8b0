import * as Command from "@effect/cli/Command"
import { switches } from "./Flags.ts"
import { doctor } from "./syntax/doctor.ts"
import { keeping } from "./syntax/keeping.ts"
import { reading } from "./syntax/reading.ts"
import { running } from "./syntax/running.ts"
import { serving } from "./syntax/serving.ts"
import { steering } from "./syntax/steering.ts"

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
