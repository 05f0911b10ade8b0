import * as Mcp from "@modelcontextprotocol/client"
import { buffer } from "node:stream/consumers"
import { type Body, errorStart, wholeEvents, withBody, within } from "../Bodies.ts"
import { limits, TooLarge } from "../Limits.ts"
import { quoteInexact } from "../Numbers.ts"
import { patientFetch } from "../PatientFetch.ts"
import { unreadableReplyTo } from "./UnreadableReply.ts"

/** A list's schemas have long numbers too, which must stay numbers. A stream without a request may resume a call's. */
const keepsDigits = (request: Mcp.JSONRPCRequest | undefined) => (request?.method ?? "tools/call") === "tools/call"

async function* whole(body: Body, request: Mcp.JSONRPCRequest): Body {
  try {
    const bytes = await buffer(within(body, limits.messageBytes))
    yield keepsDigits(request) ? Buffer.from(quoteInexact(bytes.toString())) : bytes
  } catch (error) {
    if (!(error instanceof TooLarge)) throw error
    yield Buffer.from(JSON.stringify(unreadableReplyTo(request.id, error)))
  }
}

async function* events(body: Body, request: Mcp.JSONRPCRequest | undefined): Body {
  try {
    for await (const bytes of wholeEvents(within(body, request ? limits.messageBytes : Infinity))) {
      yield keepsDigits(request) ? Buffer.from(bytes.toString().replace(/^data:[^\r\n]*/gm, quoteInexact)) : bytes
    }
  } catch (error) {
    if (request && error instanceof TooLarge)
      yield Buffer.from(`\n\ndata: ${JSON.stringify(unreadableReplyTo(request.id, error))}\n\n`)
  }
}

/** A `fetch` whose responses keep to the limits and keep their digits. */
const fetchWithinLimits: Mcp.FetchLike = async (url, init) => {
  const response = await patientFetch(url, init)
  const { body, headers, ok } = response
  if (body === null) return response
  if (!ok) return withBody(response, errorStart(body))
  const sent: unknown = typeof init?.body === "string" ? JSON.parse(init.body) : undefined
  const request = Mcp.isJSONRPCRequest(sent) ? sent : undefined
  const type = headers.get("content-type")?.split(/[;,]/)[0]?.trim().toLowerCase()
  if (init?.method === "GET" || (request && type === "text/event-stream"))
    return withBody(response, events(body, request))
  // The SDK reads no other body.
  return request && type === "application/json" ? withBody(response, whole(body, request)) : response
}

type SendOptions = Parameters<Mcp.StreamableHTTPClientTransport["send"]>[1]

/** Streamable HTTP in which no request outlives its stream, and no stream its request. */
export class HttpTransport extends Mcp.StreamableHTTPClientTransport {
  private readonly unanswered = new Map<unknown, AbortController>()

  constructor(url: URL, headers: Record<string, string>) {
    super(url, { requestInit: { headers }, fetch: fetchWithinLimits })
  }

  // The client calls a handler that it finds here before its own.
  override onmessage = (message: Mcp.JSONRPCMessage): void => {
    if (Mcp.isJSONRPCResponse(message)) this.unanswered.delete(message.id)
  }

  override async send(message: Mcp.JSONRPCMessage, options?: SendOptions): Promise<void> {
    if (Mcp.isJSONRPCRequest(message)) return this.request(message, options)
    try {
      await super.send(message, options)
    } finally {
      // In the older versions, a server may hold a cancelled call's stream open for good.
      if ("method" in message && message.method === "notifications/cancelled") {
        const id = message.params?.["requestId"]
        this.unanswered.get(id)?.abort()
        this.unanswered.delete(id)
      }
    }
  }

  private async request(message: Mcp.JSONRPCRequest, options: SendOptions) {
    const controller = new AbortController()
    if (!options?.requestSignal) this.unanswered.set(message.id, controller)
    try {
      await super.send(message, {
        ...options,
        requestSignal: options?.requestSignal ?? controller.signal,
        // This comes once resuming has failed too. The client ignores a second answer to a request.
        onRequestStreamEnd: () => this.onmessage(unreadableReplyTo(message.id, undefined))
      })
    } catch (error) {
      this.unanswered.delete(message.id)
      throw error
    }
  }
}
