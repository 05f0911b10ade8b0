import { Cli } from "@effect-swarm/cli"
import { Model } from "@effect-swarm/core"
import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { dirname } from "node:path"
import { runIdFor, scope } from "./runId.ts"
import { context, Digest, model as offline, report, tasks } from "./swarm.ts"

const project = dirname(dirname(import.meta.dirname))

/** The command that carries on after Ctrl-C, which is the one that started this. */
const again = [
  "npm",
  ...(process.cwd() === project ? [] : ["--prefix", project]),
  "start",
  "--",
  ...process.argv.slice(2)
]

const folder = Args.text({ name: "folder" }).pipe(
  Args.withDescription("A folder of Markdown and text files. Defaults to this project's docs."),
  Args.optional
)

const digest = Command.make("digest", { folder, ...Cli.flags }, (options) =>
  Effect.gen(function* () {
    const job = yield* context(Option.toArray(options.folder))

    const program = Effect.gen(function* () {
      const swarm = yield* Digest
      const runId = yield* runIdFor(job.folder, options.model)
      // "resume" carries on with a run that exists, once the lease of a driver that died has run out.
      const start = swarm.run({ scope, runId, tasks, context: job, ifExists: "resume" })
      const preset = { tasks, context: job }
      yield* Cli.drive({ ...options, scope, runId, definition: Digest, start, report, again, preset })
    })

    yield* program.pipe(
      Effect.provide(Digest.layer),
      Effect.provide(Cli.storeLayer(options.store)),
      Effect.provide(options.model === undefined ? Model.layer(offline) : Cli.modelLayer(options.model))
    )
  })
)

Cli.main(digest)
