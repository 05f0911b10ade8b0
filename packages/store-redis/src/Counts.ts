import type { StoreError, SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as scripts from "./lua/CountScripts.ts"
import { signatures } from "./lua/RunScripts.ts"
import { Counted, Texts } from "./Replies.ts"
import { digest, type Script } from "./Script.ts"
import type { Server } from "./Server.ts"

/** Every page of one of the scripts that count. */
export const rowsOf = <A, I>(
  server: Server,
  script: Script,
  row: Schema.Schema<A, I>,
  scopes: ReadonlyArray<string> | undefined,
  more?: object
): Effect.Effect<ReadonlyArray<A>, StoreError> =>
  Effect.gen(function* () {
    const reply = Schema.Tuple(Schema.Array(row), Schema.optionalElement(Schema.String))
    const query = { ...more, scopes: scopes ? [...new Set(scopes)].map(digest) : [""] }
    const rows: Array<A> = []
    let cursor: string | undefined
    do {
      const page: typeof reply.Type = yield* server.run(script, { input: { ...query, cursor }, reply })
      rows.push(...page[0])
      cursor = page[1]
    } while (cursor !== undefined)
    return rows
  })

const summed = (rows: ReadonlyArray<typeof Counted.Type>) => {
  const sums = new Map<string, SwarmStore.DueRuns>()
  for (const [{ definition, scope }, more, age] of rows) {
    const name = JSON.stringify([scope, definition])
    const { count = 0, oldestAge = 0 } = sums.get(name) ?? {}
    sums.set(name, { scope, definition, count: count + more, oldestAge: Math.max(oldestAge, age) })
  }
  return [...sums.values()]
}

export const make = (server: Server): Pick<SwarmStore.SwarmStore, "dueRuns" | "queues"> => ({
  dueRuns: (scopes) =>
    server.run(signatures, { reply: Texts }).pipe(
      Effect.flatMap(
        Effect.forEach((text) => rowsOf(server, scripts.dueRuns, Counted, scopes, { signature: digest(text) }), {
          concurrency: 8
        })
      ),
      Effect.map((pages) => summed(pages.flat()))
    ),

  queues: (scopes) =>
    Effect.map(rowsOf(server, scripts.queues, Counted, scopes), (rows) =>
      rows.flatMap(([{ queue, scope }, admitted, waiting]) =>
        queue ? { key: queue.key, scope, admitted, waiting } : []
      )
    )
})
