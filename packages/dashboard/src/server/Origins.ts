import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as Effect from "effect/Effect"
import { type Failure, failure } from "../contract/Failures.ts"

const loopback = /^(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?$/

const refuse = (header: string, value: string) =>
  Effect.fail(
    failure(
      "Forbidden",
      `The ${header} ${JSON.stringify(value.slice(0, 200))} is not this dashboard's. If it should be, add it to \`origins\`.`
    )
  )

/**
 * Gives the origin that a request was sent to. It refuses a host name that someone else may have pointed here, and a
 * request from any other site's page, even one on another port of this machine.
 */
export const check = (origins: ReadonlyArray<string> = []) => {
  const byHost = new Map(origins.map((origin) => [new URL(origin).host, origin]))
  return ({ headers, originalUrl }: HttpServerRequest): Effect.Effect<string, Failure> => {
    // A web-standard request may have its host only in its URL.
    const host = (headers["host"] ?? headers[":authority"] ?? URL.parse(originalUrl)?.host ?? "").toLowerCase()
    const own = byHost.get(host) ?? (loopback.test(host) ? URL.parse(`http://${host}`)?.origin : undefined)
    if (own === undefined) return refuse("Host", host)
    const { origin = own } = headers
    return origin === own || origins.includes(origin) ? Effect.succeed(own) : refuse("Origin", origin)
  }
}
