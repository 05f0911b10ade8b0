import * as HttpApp from "@effect/platform/HttpApp"
import * as Effect from "effect/Effect"
import { failure } from "./contract/Failures.ts"
import { make, serve } from "./Dashboard.ts"
import type { Options as DashboardOptions } from "./Options.ts"
import { finish } from "./server/Responses.ts"
import { holdDashboard, type Watched } from "./Watched.ts"

export type { Watched }

export type HandlerOptions = Omit<DashboardOptions, "definitions">

export interface Options extends HandlerOptions {
  /** Defaults to 0, a free one. */
  readonly port?: number | undefined
}

export interface Server {
  /** The page's address, with the token in it if there is one. */
  readonly url: string
  /** Stops the server, and leaves the swarms open. */
  readonly close: () => Promise<void>
}

export interface Handler {
  /** It expects URLs that still begin with `basePath`. */
  readonly fetch: (request: Request) => Promise<Response>
  /** Ends the event streams, and leaves the swarms open. Later requests get 503. */
  readonly close: () => Promise<void>
}

/**
 * Serves the dashboard on 127.0.0.1. The swarms and colonies drive whatever is done from the page, and it stops when
 * any of them is closed.
 */
export const serveDashboard = (watched: Watched, options: Options = {}): Promise<Server> =>
  holdDashboard(watched, { own: "serveDashboard", withEffect: "Dashboard.serve" }, (definitions) =>
    serve({ ...options, definitions })
  )

const closed = finish(Effect.fail(failure("SwarmClosed", "The dashboard is closed.")))

/** The same dashboard as a web-standard handler, for a server of your own. It needs `token` or `authorise`. */
export const createDashboard = (watched: Watched, options: HandlerOptions): Promise<Handler> =>
  holdDashboard(
    watched,
    { own: "createDashboard", withEffect: "Dashboard.toWebHandler" },
    Effect.fnUntraced(function* (definitions) {
      let handler = HttpApp.toWebHandler(yield* make({ ...options, definitions }))
      yield* Effect.addFinalizer(() => Effect.sync(() => (handler = HttpApp.toWebHandler(closed))))
      return { fetch: (request: Request) => handler(request) }
    })
  )
