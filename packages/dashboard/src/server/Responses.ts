import { HttpApiDecodeError } from "@effect/platform/HttpApiError"
import { RequestError, RouteNotFound } from "@effect/platform/HttpServerError"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { explain, type Failure, failure, isFailure, statusOf } from "../contract/Failures.ts"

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

/** Of the engine's errors, only the tag and the message leave the server. */
const failureOf = (error: unknown): Failure | undefined => {
  if (error instanceof RouteNotFound) return noRoute
  if (error instanceof HttpApiDecodeError) return failure("InvalidInput", `The request: ${explain(error.issues)}`)
  return isFailure(error) ? failure(error._tag, error.message) : undefined
}

const responseOf = (body: Failure) =>
  HttpServerResponse.unsafeJson(body, {
    status: statusOf(body),
    headers: body._tag === "Unauthorised" ? { "www-authenticate": "Bearer" } : {}
  })

const ofDefect = (defect: unknown) =>
  // This is how `HttpApi` reports a body that it cannot parse.
  defect instanceof RequestError
    ? Effect.succeed(failure("InvalidInput", `The body is not JSON (${String(defect.cause)}).`))
    : Effect.as(Effect.logError("The dashboard could not answer a request.", Cause.die(defect)), internal)

/** Turns every failure into its response, and gives every response the headers that protect the page. */
export const finish = <R>(app: Effect.Effect<Response, unknown, R>): Effect.Effect<Response, never, R> =>
  app.pipe(
    Effect.catchAll((error) => {
      const known = failureOf(error)
      return known ? Effect.succeed(responseOf(known)) : Effect.die(error)
    }),
    Effect.catchAllDefect((defect) => Effect.map(ofDefect(defect), responseOf)),
    Effect.map((response) =>
      HttpServerResponse.setHeaders(response, {
        ...protections,
        "cache-control": response.headers["cache-control"] ?? "no-store"
      })
    )
  )
