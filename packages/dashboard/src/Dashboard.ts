import { InvalidInput } from "@effect-swarm/core"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as HttpApp from "@effect/platform/HttpApp"
import * as HttpMiddleware from "@effect/platform/HttpMiddleware"
import * as HttpRouter from "@effect/platform/HttpRouter"
import * as HttpServer from "@effect/platform/HttpServer"
import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Runtime from "effect/Runtime"
import type { Scope } from "effect/Scope"
import { randomBytes } from "node:crypto"
import { createServer } from "node:http"
import { failure } from "./contract/Failures.ts"
import type { Definition, Options, Requirements } from "./Options.ts"
import * as App from "./server/App.ts"
import { finish } from "./server/Responses.ts"
import { baseOf } from "./server/Settings.ts"

export type { Access } from "./contract/Replies.ts"
export type { Authoriser, Definition, Options, Preset, Requirements } from "./Options.ts"

/** The page and the API as an `HttpApp`, for any router. It expects URLs that still begin with `basePath`. */
export const make = <D extends Definition = never>(
  options: Options<D>
): Effect.Effect<HttpApp.Default<never, Scope>, InvalidInput, Requirements<D> | Scope> => App.make(options)

/** Mounts the dashboard at `basePath` on `HttpRouter.Default`. */
export const layer = <D extends Definition = never>(
  options: Options<D>
): Layer.Layer<never, InvalidInput, Requirements<D>> =>
  HttpRouter.Default.use((router) =>
    Effect.flatMap(make(options), (app) => {
      const base = baseOf(options)
      return base === ""
        ? router.all("*", app)
        : router.concat(HttpRouter.mountApp(HttpRouter.empty, `/${base.slice(1)}`, app, { includePrefix: true }))
    })
  )

/** A span records its request's whole URL. */
const hasToken = ({ url }: HttpServerRequest) => /[?&]token=/.test(url)

const Built = Context.GenericTag<HttpApp.Default<never, Scope>>("@effect-swarm/dashboard/App")

export interface WebHandler {
  readonly fetch: (request: Request) => Promise<Response>
  /** Ends the event streams, drains the runs that it drives, and closes the services. */
  readonly dispose: () => Promise<void>
}

/** No caller has been authorised yet, so the reason goes only to the log. */
const storeIsDown = (error: unknown) =>
  Effect.zipRight(
    Effect.logError("The dashboard could not open its store.", Cause.fail(error)),
    Effect.fail(failure("StoreError", "The dashboard could not open its store. The server's log says why."))
  )

/**
 * The dashboard as a web-standard handler. `services` gives the store and the definitions. It is built at the first
 * request, and if that fails, at the next.
 */
export const toWebHandler = <D extends Definition = never>(
  options: Options<D>,
  services: Layer.Layer<NoInfer<Requirements<D>>, unknown>
): WebHandler => {
  const app = Layer.scoped(Built, make(options)).pipe(
    Layer.provide(services),
    Layer.merge(Layer.locallyScoped(HttpMiddleware.currentTracerDisabledWhen, hasToken))
  )
  const open = () => HttpApp.toWebHandlerLayer(Effect.flatten(Built), app)
  let current = open()
  let isDisposed = false
  const fetch = (request: Request) => {
    const used = current
    // Only a failure to build the services rejects, and that handler would repeat it for ever.
    return used.handler(request).catch(async (thrown: unknown) => {
      if (current === used && !isDisposed) current = open()
      await used.dispose()
      const error = Runtime.isFiberFailure(thrown) && Cause.squash(thrown[Runtime.FiberFailureCauseId])
      if (!Predicate.isTagged(error, "StoreError")) throw thrown
      return HttpApp.toWebHandler(finish(storeIsDown(error)))(request)
    })
  }
  const dispose = () => {
    isDisposed = true
    return current.dispose()
  }
  return { fetch, dispose }
}

export interface Server {
  /** The page's address, with the token in it if there is one. */
  readonly url: string
}

/**
 * Serves the dashboard on 127.0.0.1 until the scope closes. Port 0, the default, picks a free one. Without `token` or
 * `authorise`, it makes up a token.
 */
export const serve = <D extends Definition = never>({
  port = 0,
  ...options
}: Options<D> & { readonly port?: number | undefined } = {}): Effect.Effect<
  Server,
  InvalidInput,
  Requirements<D> | Scope
> =>
  Effect.gen(function* () {
    const token = options.token ?? (options.authorise ? undefined : randomBytes(24).toString("base64url"))
    const app = yield* make({ ...options, token })
    // Room for a scope, a run id and a task id at their longest, percent-encoded.
    const node = createServer({ maxHeaderSize: 64 * 1024 })
    const text = "Choose another, or 0 for a free one."
    const cannotListen = (cause: unknown) =>
      new InvalidInput({
        message: `The dashboard cannot listen on port ${port}. ${text} (${String(cause)})`,
        remedies: [{ kind: "other-port", text }]
      })
    const server = yield* NodeHttpServer.make(() => node, { host: "127.0.0.1", port }).pipe(
      Effect.mapError(({ cause }) => cannotListen(cause)),
      Effect.catchAllDefect(cannotListen)
    )
    yield* HttpMiddleware.withTracerDisabledWhenEffect(server.serve(app), hasToken)
    // Closing would otherwise wait for every client that has stopped reading.
    yield* Effect.addFinalizer(() => Effect.sync(() => node.close().closeAllConnections()))
    const url = new URL(`${HttpServer.formatAddress(server.address)}${baseOf(options)}/`)
    if (token !== undefined) url.searchParams.set("token", Redacted.isRedacted(token) ? Redacted.value(token) : token)
    return { url: url.href }
  })
