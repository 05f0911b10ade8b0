// The port on which a worker tells a supervisor how it is, and gives its metrics.
import { Metrics, type Worker } from "@effect-swarm/core"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as HttpServer from "@effect/platform/HttpServer"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import { createServer } from "node:http"
import { messageOf, refuse } from "../terminal/CommandError.ts"

const starting: Worker.Health = { status: "failing", problem: "It is still starting.", capacity: 0, runs: 0 }

/** That of a process's workers together: the worst status, and the sums. */
const worstOf = (healths: ReadonlyArray<Worker.Health>): Worker.Health => {
  const [worst = starting] = ["failing", "draining", "ok"].flatMap((status) =>
    healths.filter((each) => each.status === status)
  )
  const total = (field: "capacity" | "runs") => healths.reduce((sum, each) => sum + each[field], 0)
  return { ...worst, capacity: total("capacity"), runs: total("runs") }
}

/** `healths` has one for each of the `expected` workers that has started. */
export const healthOf = (healths: ReadonlyArray<Effect.Effect<Worker.Health>>, expected: number) =>
  Effect.suspend(() =>
    Effect.map(Effect.all(healths), (found) => worstOf(found.length < expected ? [starting, ...found] : found))
  )

const loopback = /^(localhost|127(\.\d+){3}|::1|\[::1\])(:\d+)?$/i

const refusal = (status: number, text: string) => HttpServerResponse.text(`${text}\n`, { status })

const appOf = (health: Effect.Effect<Worker.Health>, isLocal: boolean) =>
  Effect.gen(function* () {
    const { headers, method, url } = yield* HttpServerRequest
    // A web page could otherwise read the scopes and keys, under a name that it points at this machine.
    if (isLocal && !loopback.test(headers["host"] ?? "localhost"))
      return refusal(403, "Ask for localhost or 127.0.0.1.")
    const [path] = url.split("?")
    if (path !== "/health" && path !== "/metrics") return refusal(404, "There are /health and /metrics.")
    if (method !== "GET" && method !== "HEAD")
      return HttpServerResponse.setHeader(refusal(405, "Use GET."), "allow", "GET, HEAD")
    if (path === "/metrics")
      return HttpServerResponse.text(yield* Metrics.prometheus, {
        contentType: "text/plain; version=0.0.4; charset=utf-8"
      })
    const found = yield* health
    return HttpServerResponse.unsafeJson(found, { status: found.status === "ok" ? 200 : 503 })
  })

/** Listens until the scope closes, and gives its URL. */
export const serve = Effect.fnUntraced(function* (
  health: Effect.Effect<Worker.Health>,
  port: number,
  host = "127.0.0.1"
) {
  const node = createServer()
  const cannotListen = (cause: unknown) =>
    refuse(`The worker cannot listen on port ${port} of ${host}. Give another --port or --host. (${messageOf(cause)})`)
  const server = yield* Effect.mapError(
    NodeHttpServer.make(() => node, { host, port }),
    ({ cause }) => cannotListen(cause)
  )
  yield* server.serve(appOf(health, loopback.test(host)))
  // A scraper keeps its connection open, and closing would wait for that.
  yield* Effect.addFinalizer(() => Effect.sync(() => node.close().closeAllConnections()))
  const { address } = server
  return HttpServer.formatAddress(
    address._tag === "TcpAddress" && address.hostname.includes(":")
      ? { ...address, hostname: `[${address.hostname}]` }
      : address
  )
})
