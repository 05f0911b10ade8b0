import { Cli } from "@effect-swarm/cli"
import { Model } from "@effect-swarm/core"
import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { createHash } from "node:crypto"
import { dirname } from "node:path"
import { context, Digest, model as offline, report, tasks } from "./swarm.ts"

const scope = "default"

/**
 * The runs of one folder and one model are numbered. This gives the newest one's id if it is unfinished, and otherwise
 * the next, so two processes that start together share a run.
 */
const runIdFor = (folder: string, model: string | undefined) =>
  Effect.gen(function* () {
    const swarm = yield* Digest
    const job = createHash("sha256")
      .update(JSON.stringify([folder, model]))
      .digest("hex")
    const prefix = `digest-${job.slice(0, 10)}-`
    let cursor: string | undefined
    do {
      const page = yield* swarm.list({ scope, cursor })
      const newest = page.items.find(({ runId }) => runId.startsWith(prefix))
      if (newest?.status === "running" || newest?.status === "suspended") return newest.runId
      if (newest) return `${prefix}${Number(newest.runId.slice(prefix.length)) + 1}`
      cursor = page.cursor
    } while (cursor !== undefined)
    return `${prefix}1`
  })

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
      yield* Cli.drive({ ...options, scope, runId, start, report, again })
    })

    yield* program.pipe(
      Effect.provide(Digest.layer),
      Effect.provide(Cli.storeLayer(options.store)),
      Effect.provide(options.model === undefined ? Model.layer(offline) : Cli.modelLayer(options.model))
    )
  })
)

Cli.main(digest)
