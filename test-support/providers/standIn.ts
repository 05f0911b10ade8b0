import { once } from "node:events"
import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import type { Reply, Script, View, Wire } from "./neutral.ts"
import { demand, type Provider, Refusal } from "./provider.ts"
import { tokensIn, tokensOf } from "./tokens.ts"
import { objectIn } from "./wire.ts"

export const apiKey = "stand-in-key-0123456789"

/** A request that was accepted, and its answer. */
export interface Exchange {
  readonly body: Wire
  readonly isStreamed: boolean
  readonly view: View
  readonly reply: Reply
  /** The signature that the reply carried. */
  readonly signature: string | undefined
}

export interface StandIn {
  readonly baseURL: string
  readonly exchanges: ReadonlyArray<Exchange>
  readonly refusals: ReadonlyArray<{ readonly rule: string; readonly message: string; readonly body: Wire }>
  /** Rejects if the script or the stand-in itself threw. */
  readonly close: () => Promise<void>
}

const send = (response: ServerResponse, status: number, body: object) =>
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body))

const frame = (event: Wire) =>
  `${event.type ? `event: ${event.type}\n` : ""}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`

/** Serves a provider's API on loopback. A request that keeps its rules goes to the script, and any other is refused. */
export const standIn = async (provider: Provider, script: Script): Promise<StandIn> => {
  const exchanges: Array<Exchange> = []
  const refusals: Array<StandIn["refusals"][number]> = []
  const defects: Array<unknown> = []

  const answer = async ({ headers, url = "" }: IncomingMessage, body: Wire, response: ServerResponse) => {
    if (headers[provider.keyHeader] !== (provider.keyHeader === "authorization" ? `Bearer ${apiKey}` : apiKey))
      throw provider.badKey
    demand(body, "JSON body", "The request body is not valid JSON.")
    const { view, write } = provider.accept({ body, headers })
    const reply = await script(view)
    const { events, signature, whole } = write(reply, reply.usage ?? { input: tokensIn(view), output: tokensOf(reply) })
    const isStreamed = body.stream === true || url.endsWith("alt=sse")
    exchanges.push({ body, isStreamed, view, reply, signature })
    if (!isStreamed) return send(response, 200, whole)
    return response.writeHead(200, { "content-type": "text/event-stream" }).end(events.map(frame).join(""))
  }

  const server = createServer(async (request, response) => {
    const { method, url = "" } = request
    const body = objectIn(Buffer.concat(await request.toArray().catch(() => [])).toString())
    const page = method === "GET" && provider.get?.(url, exchanges.length > 0)
    if (page) return send(response, 200, page)
    if (method !== "POST" || !provider.paths.some((path) => provider.base + path === url))
      return send(response, 404, provider.errorOf(new Refusal("path", "Not found", 404)))
    return answer(request, body, response).catch((error) => {
      const refusal = error instanceof Refusal ? error : new Refusal("defect", String(error))
      if (refusal !== error) defects.push(error)
      refusals.push({ rule: refusal.rule, message: refusal.message, body })
      send(response, refusal.status, provider.errorOf(refusal))
    })
  })
  await once(server.listen(0, "127.0.0.1"), "listening")

  const close = async () => {
    const closed = once(server.close(), "close")
    server.closeAllConnections()
    await closed
    if (defects.length > 0) throw defects[0]
  }
  const { port } = server.address() as AddressInfo
  return { baseURL: `http://127.0.0.1:${port}${provider.base}`, exchanges, refusals, close }
}
