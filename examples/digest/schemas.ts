import * as Schema from "effect/Schema"

/** An agent is given this much of a file, which bounds what one file can cost. */
export const summarisedBytes = 128 * 1024

/** Links are looked for in this much of a file. */
export const maxFileBytes = 4 * 1024 * 1024

/** So many broken and unchecked links are listed, and the rest only counted, because an output has a limit. */
export const maxListed = { inFile: 1000, inAll: 10_000 }

/** How often the folder is gone over, so that a file which never stops changing doesn't cost without end. */
export const maxPasses = 5

/** The run's context. Tools and reducers see it, and the model doesn't. */
export const Job = Schema.Struct({ folder: Schema.String })
export type Job = typeof Job.Type

export const FileInput = Schema.Struct({ path: Schema.String })
export type FileInput = typeof FileInput.Type

/** The start of a file. `size` is the whole file's, in bytes. */
export const Excerpt = Schema.Struct({ text: Schema.String, size: Schema.Int })
export type Excerpt = typeof Excerpt.Type

export const Summary = Schema.Struct({
  title: Schema.String,
  summary: Schema.String,
  topics: Schema.Array(Schema.String)
})
export type Summary = typeof Summary.Type

const Problem = Schema.Struct({ path: Schema.String, reason: Schema.String })
export type Problem = typeof Problem.Type

const Links = Schema.Array(Schema.Struct({ line: Schema.Int, target: Schema.String }))

export const LinkCheck = Schema.Struct({
  soundLinks: Schema.Int,
  brokenLinks: Links,
  /** Links that lead out of the folder, where nothing is looked at. */
  uncheckedLinks: Links,
  /** How many more there are than those two lists hold. */
  unlisted: Schema.optional(Schema.Struct({ brokenLinks: Schema.Int, uncheckedLinks: Schema.Int })),
  /** The line at which the file became too intricate to parse. */
  stoppedAt: Schema.optional(Schema.Int)
})
export type LinkCheck = typeof LinkCheck.Type

export const Findings = Schema.Struct({
  files: Schema.Array(
    Schema.Struct({
      path: Schema.String,
      taskId: Schema.optional(Schema.String),
      ...Summary.fields,
      size: Schema.Int,
      ...LinkCheck.fields
    })
  ),
  topics: Schema.Array(Schema.Struct({ topic: Schema.String, paths: Schema.Array(Schema.String) })),
  failures: Schema.Array(Problem),
  skipped: Schema.Array(Problem)
})
export type Findings = typeof Findings.Type
