import type { RunKey } from "@effect-swarm/core"
import type { Dashboard } from "@effect-swarm/dashboard"
import * as Effect from "effect/Effect"
import { refuse } from "../terminal/CommandError.ts"

/** Serves the dashboard until the scope closes, and gives its URL. */
export const serve = <D extends Dashboard.Definition>(definitions: ReadonlyArray<D>, port: number | undefined) =>
  Effect.gen(function* () {
    const { Dashboard } = yield* Effect.promise(() => import("@effect-swarm/dashboard"))
    const token = process.env.EFFECT_SWARM_TOKEN || undefined
    if (token !== undefined && /[^!-~]/.test(token))
      return yield* refuse("EFFECT_SWARM_TOKEN must be ASCII text with no spaces.")
    const { url } = yield* Dashboard.serve({ definitions, port, token })
    return url
  })

/** The page reads an id that starts with a quote as JSON. */
const idInUrl = (id: string) => (id.startsWith('"') ? JSON.stringify(id) : id)

/** The address of one run's page. */
export const pageOf = (url: string, { runId, scope }: RunKey): string =>
  `${url}#/run?${new URLSearchParams({ scope: idInUrl(scope), runId: idInUrl(runId) })}`
