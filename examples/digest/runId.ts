import * as Effect from "effect/Effect"
import { createHash } from "node:crypto"
import { Digest } from "./swarm.ts"

export const scope = "default"

/**
 * The runs of one folder and one model are numbered. This gives the newest one's id if it is unfinished, and otherwise
 * the next, so two processes that start together share a run.
 */
export const runIdFor = (folder: string, model: string | undefined) =>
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
