import * as Schema from "effect/Schema"

/** An agent reads at most this many pages of this size, which bounds what one file can cost. */
export const maxPages = 8
export const pageBytes = 16 * 1024

/** Links are looked for in this much of a file. */
export const maxFileBytes = 4 * 1024 * 1024

/** The run's context. Tools and reducers see it, and the model doesn't. */
export const Job = Schema.Struct({ folder: Schema.String })
export type Job = typeof Job.Type

export const FileInput = Schema.Struct({ path: Schema.String })
export type FileInput = typeof FileInput.Type

/** `size` is the whole file's, and `next` the offset of the next page, both in bytes. */
export const Page = Schema.Struct({ text: Schema.String, size: Schema.Int, next: Schema.optional(Schema.Int) })
export type Page = typeof Page.Type

export const Summary = Schema.Struct({
  title: Schema.String,
  summary: Schema.String,
  topics: Schema.Array(Schema.String)
})
export type Summary = typeof Summary.Type

const Problems = Schema.Array(Schema.Struct({ path: Schema.String, reason: Schema.String }))

export const Listing = Schema.Struct({ paths: Schema.Array(Schema.String), skipped: Problems })
export type Listing = typeof Listing.Type

const Links = Schema.Array(Schema.Struct({ line: Schema.Int, target: Schema.String }))

export const LinkCheck = Schema.Struct({
  size: Schema.Int,
  soundLinks: Schema.Int,
  brokenLinks: Links,
  /** Links that lead out of the folder, where nothing is looked at. */
  uncheckedLinks: Links
})
export type LinkCheck = typeof LinkCheck.Type

export const Findings = Schema.Struct({
  files: Schema.Array(Schema.Struct({ path: Schema.String, ...Summary.fields, ...LinkCheck.fields })),
  topics: Schema.Array(Schema.Struct({ topic: Schema.String, paths: Schema.Array(Schema.String) })),
  failures: Problems,
  skipped: Problems
})
export type Findings = typeof Findings.Type
