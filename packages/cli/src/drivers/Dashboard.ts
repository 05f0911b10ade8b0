import type { RunKey } from "@effect-swarm/core"
import type { Dashboard } from "@effect-swarm/dashboard"
import * as Effect from "effect/Effect"
import { CommandError } from "../terminal/CommandError.ts"

/** Serves the dashboard until the scope closes, and gives its URL. */
export const serve = <D extends Dashboard.Definition>(definitions: ReadonlyArray<D>, port: number | undefined) =>
  Effect.gen(function* () {
    const { Dashboard } = yield* Effect.promise(() => import("@effect-swarm/dashboard"))
    const token = process.env.EFFECT_SWARM_TOKEN || undefined
    const { url } = yield* Effect.mapError(
      Dashboard.serve({ definitions, port, token }),
      ({ message }) =>
        new CommandError({
          message: message
            .replace("Choose another,", "Give another --port,")
            .replace("The dashboard's options: token", "EFFECT_SWARM_TOKEN")
        })
    )
    return url
  })

/** The page reads an id that starts with a quote as JSON. */
const idInUrl = (id: string) => (id.startsWith('"') ? JSON.stringify(id) : id)

/** The address of one run's page. */
export const pageOf = (url: string, { runId, scope }: RunKey): string =>
  `${url}#/run?${new URLSearchParams({ scope: idInUrl(scope), runId: idInUrl(runId) })}`
