import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as ValidationError from "@effect/cli/ValidationError"
import * as NodeContext from "@effect/platform-node/NodeContext"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Console from "effect/Console"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { mkdtempSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { check } from "./Checker.ts"
import { removeScript } from "./Fleet.ts"
import { type Column, outcomesOf, table } from "./Report.ts"
import { play, type Round, rounds } from "./Round.ts"

const options = {
  faults: Options.integer("faults").pipe(
    Options.withSchema(Schema.Positive),
    Options.withDefault(200),
    Options.withDescription("How many faults each round gets. It gets at least one of each kind.")
  ),
  seed: Options.integer("seed").pipe(Options.withDefault(1), Options.withDescription("Picks the faults and the runs.")),
  store: Options.choice("store", rounds).pipe(Options.optional, Options.withDescription("By default, each in turn."))
}

const round = Effect.fnUntraced(function* (store: Round, faults: number, seed: number) {
  yield* Console.error(`Dealing ${faults} faults in the ${store} round, with seed ${seed}.`)
  const [took, { dealt, evidence }] = yield* Effect.timed(play(store, faults, seed))
  const checks = Object.entries(check(evidence))
  for (const [name, violations] of checks) {
    for (const violation of violations.slice(0, 20)) yield* Console.error(`${store} broke "${name}": ${violation}`)
    if (violations.length > 0) process.exitCode = 1
  }
  if (checks.some(([, { length }]) => length > 0)) {
    const path = join(mkdtempSync(join(tmpdir(), "effect-swarm-chaos-")), `${store}.json`)
    writeFileSync(path, JSON.stringify(evidence))
    yield* Console.error(`The round's journals and ledger are in ${path}.`)
  }
  const columns: Record<"Dealt" | "Happened" | "Violations", Column> = {
    Dealt: dealt,
    Happened: new Map([["seconds", Math.round(Duration.toSeconds(took))], ...outcomesOf(evidence)]),
    Violations: new Map(checks.map(([name, { length }]) => [name, length]))
  }
  return { store, columns }
})

const chaos = Command.make("chaos", options, ({ faults, seed, store }) =>
  Effect.gen(function* () {
    const chosen = Option.isSome(store) ? [store.value] : rounds
    const played = yield* Effect.forEach(chosen, (each) => round(each, faults, seed)).pipe(
      Effect.ensuring(removeScript)
    )
    for (const title of ["Dealt", "Happened", "Violations"] as const) {
      yield* Console.log(
        `\n${table(
          title,
          played.map((each) => [each.store, each.columns[title]])
        )}`
      )
    }
  })
)

Command.run(chaos, { name: "chaos", version: "" })(process.argv).pipe(
  // The parser has already said what is wrong.
  Effect.catchIf(ValidationError.isValidationError, () => Effect.sync(() => (process.exitCode = 2))),
  Effect.onInterrupt(() => Effect.sync(() => (process.exitCode = 130))),
  Effect.provide(NodeContext.layer),
  NodeRuntime.runMain({
    teardown: (exit, onExit) => onExit(Number(process.exitCode ?? (exit._tag === "Success" ? 0 : 1)))
  })
)
