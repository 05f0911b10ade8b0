import { SchemaErrors } from "@effect-swarm/core/internal"
import { HttpApiDecodeError } from "@effect/platform/HttpApiError"
import { RouteNotFound } from "@effect/platform/HttpServerError"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { type Failure, failure, isFailure, statusOf } from "../contract/Failures.ts"

type Response = HttpServerResponse.HttpServerResponse

const protections = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data: blob:",
    "font-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'"
  ].join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff"
}

export const noRoute = failure("RouteNotFound", "There is no such route. /api/openapi.json lists them all.")

const internal = failure("InternalError", "The dashboard could not answer. The server's log says why.")

/** Of the engine's errors, only the tag, the message and its remedies leave the server. */
const failureOf = (error: unknown): Failure | undefined => {
  if (error instanceof RouteNotFound) return noRoute
  if (error instanceof HttpApiDecodeError) {
    const faults = error.issues.slice(0, 5).map(({ message, path }) => SchemaErrors.showIssue(path, message))
    return failure("InvalidInput", `The request: ${faults.join("; ")}`)
  }
  return isFailure(error) ? failure(error._tag, error.message, error.remedies) : undefined
}

const responseOf = (body: Failure) =>
  HttpServerResponse.unsafeJson(body, {
    status: statusOf(body),
    headers: body._tag === "Unauthorised" ? { "www-authenticate": "Bearer" } : {}
  })

const retry = "retry: 1000\n\n"

/** Server-sent events, for a client that reconnects a second after they end. */
export const eventStream = (frames: Stream.Stream<string>): Response =>
  HttpServerResponse.stream(Stream.encodeText(Stream.concat(Stream.make(retry), frames)), {
    contentType: "text/event-stream",
    headers: { "x-accel-buffering": "no" }
  })

/** An `EventSource` gives up for good at any status but 200. So a failure that may pass is a stream that ends at once. */
const responseTo = ({ headers }: HttpServerRequest, body: Failure) =>
  headers["accept"] === "text/event-stream" && (statusOf(body) === 503 || body._tag === "InternalError")
    ? eventStream(Stream.make(`: ${JSON.stringify(body)}\n\n`))
    : responseOf(body)

const ofDefect = (defect: unknown) =>
  Effect.as(Effect.logError("The dashboard could not answer a request.", Cause.die(defect)), internal)

/** Turns every failure into its response, and gives every response the headers that protect the page. */
export const finish = <R>(
  app: Effect.Effect<Response, unknown, R>
): Effect.Effect<Response, never, R | HttpServerRequest> =>
  app.pipe(
    Effect.catchAll((error) => {
      const known = failureOf(error)
      return known ? Effect.fail(known) : Effect.die(error)
    }),
    Effect.catchAllDefect((defect) => Effect.flip(ofDefect(defect))),
    Effect.catchAll((body) => Effect.map(HttpServerRequest, (request) => responseTo(request, body))),
    Effect.map((response) =>
      HttpServerResponse.setHeaders(response, {
        ...protections,
        "cache-control": response.headers["cache-control"] ?? "no-store"
      })
    )
  )
