import type { Model } from "@effect-swarm/core"
import { Json } from "@effect-swarm/core/internal"
import * as Predicate from "effect/Predicate"
import { type Body, errorStart, type Received, wholeEvents, withBody, within } from "../Bodies.ts"
import { mayPostDirectly, postDirectly } from "../DirectPost.ts"
import { dig } from "../Faults.ts"
import { limits, TooLarge } from "../Limits.ts"
import { isInexact, mapNumbers } from "../Numbers.ts"
import { patientFetch } from "../PatientFetch.ts"
import { keysAmong, passwordIn } from "../Secrets.ts"
import type { Reply } from "./Target.ts"

/** What is seen of one call's HTTP response before its SDK reads it. */
export interface Wire {
  readonly mostBytes: number
  /** Each SDK reports a failed read in its own way, and some don't. */
  tooLarge: TooLarge | undefined
  /** The numbers that the SDK will round, as they were written, by what they become. */
  readonly literals: Map<string, Array<string>>
  /** The keys that the request carried, which a server's error may repeat. */
  secrets: () => ReadonlyArray<string>
  /** How many tools the request must declare. */
  readonly tools: number
  /** Whether it had fewer, and so was not sent. */
  lacksTools: boolean
  /** Whether the response was read to its end, so that there is nothing left to abort. */
  isRead: boolean
}

/** A model's `fetch` serves all its calls, and the signal tells whose request it has. */
const wires = new WeakMap<AbortSignal, Wire>()

export const wireOf = (signal: AbortSignal, { maxOutputTokens, onText }: Model.Request, tools: number): Wire => {
  const mostBytes = onText === undefined ? limits.messageBytes : limits.streamBytes(maxOutputTokens)
  const wire: Wire = {
    mostBytes,
    tooLarge: undefined,
    literals: new Map(),
    secrets: () => [],
    tools,
    lacksTools: false,
    isRead: false
  }
  wires.set(signal, wire)
  return wire
}

/** One rounded number is enough to have a call refused, so a reply that is full of them needn't be kept. */
const mostLiterals = 10_000

/** Streams in other framings, such as Ollama's own and Bedrock's, have no blank lines to wait for. */
const isOtherFraming = (headers: Headers) => /ndjson|jsonl|amazon/.test(headers.get("content-type") ?? "")

async function* observed(wire: Wire, headers: Headers, body: Body): Body {
  let count = 0
  const note = (literal: string) => {
    if (count >= mostLiterals || !isInexact(literal)) return literal
    const rounded = JSON.stringify(Number(literal))
    wire.literals.set(rounded, [...(wire.literals.get(rounded) ?? []), literal])
    count++
    return literal
  }
  try {
    if (isOtherFraming(headers)) return yield* within(body, wire.mostBytes)
    for await (const events of wholeEvents(within(body, wire.mostBytes))) {
      const text = events.toString("latin1")
      if (Json.mayBeInexact.test(text)) mapNumbers(text, note)
      yield events
    }
    wire.isRead = true
  } catch (error) {
    if (error instanceof TooLarge) wire.tooLarge = error
    throw error
  }
}

const secretsOf = (url: string, headers: RequestInit["headers"]) => [
  // The SDKs give a record. `new Headers` would throw for a bad key, and quote it.
  ...keysAmong(headers instanceof Headers ? headers : Object.entries(headers ?? {})),
  ...(URL.canParse(url) ? [...keysAmong(new URL(url).searchParams), ...passwordIn(url)] : [])
]

/** Gemini groups its functions in one entry, and Bedrock has the list in another place. */
const toolsIn = (body: string) => {
  const request: unknown = JSON.parse(body)
  const entries = [dig(request, "tools") ?? dig(request, "toolConfig", "tools") ?? []].flat()
  return entries.flatMap((entry) => dig(entry, "functionDeclarations") ?? entry).length
}

const checkRequest = (wire: Wire, url: string, { body, headers }: RequestInit) => {
  // Assigned straight to the field, V8 would allocate it in the old generation, and so keep the request.
  const secrets = () => secretsOf(url, headers)
  wire.secrets = secrets
  wire.lacksTools = wire.tools > 0 && typeof body === "string" && toolsIn(body) < wire.tools
  if (wire.lacksTools) throw new Error("The request lacks some of its tools.")
}

const checked = (wire: Wire, head: Omit<Received, "body">, body: Body) =>
  withBody(head, head.status < 300 ? observed(wire, head.headers, body) : errorStart(body))

/** Holds the responses to our calls to their limits, after decompression. Anyone else's request passes through. */
const watched =
  (send: typeof fetch): typeof fetch =>
  async (input, init) => {
    const wire = init?.signal && wires.get(init.signal)
    if (!wire) return send(input, init)
    checkRequest(wire, String(input), init)
    const response = await send(input, init)
    return response.body instanceof ReadableStream ? checked(wire, response, response.body) : response
  }

/** A followed redirect would carry a key in `x-api-key` or `x-goog-api-key` to the other host. */
const throughFetch = watched((input, init) => patientFetch(input, { ...init, redirect: "manual" }))

const isRecord = (headers: unknown): headers is Record<string, string> =>
  Predicate.isRecord(headers) && !(headers instanceof Headers)

/** The `fetch` of the SDKs that we load ourselves. It follows no redirect. */
export const fetchInPlace: typeof fetch = async (url, init = {}) => {
  const { body, headers, method, signal } = init
  const wire = signal && wires.get(signal)
  const isPlain = method === "POST" && typeof url === "string" && typeof body === "string" && isRecord(headers)
  if (!wire || !isPlain || !mayPostDirectly()) return throughFetch(url, init)
  checkRequest(wire, url, init)
  const received = await postDirectly(url, { body, headers, signal })
  return checked(wire, received, received.body)
}

const watchedConfigs = new WeakSet<object>()

/** The interface has no way to pass a `fetch`, but the AI SDK's providers all take theirs from `config`. */
export const watch = (model: object): void => {
  const config = dig(model, "config")
  if (!Predicate.isRecord(config) || !("fetch" in config) || watchedConfigs.has(config)) return
  const own = config.fetch as typeof fetch | undefined
  watchedConfigs.add(config)
  Reflect.set(
    config,
    "fetch",
    watched((input, init) => (own ?? (init?.signal && wires.has(init.signal) ? patientFetch : fetch))(input, init))
  )
}

/** Anthropic and Gemini send arguments as an object, not as text. This puts back the digits that their SDKs round. */
export const withDigits = ({ literals }: Wire, reply: Reply): Reply => {
  if (literals.size === 0) return reply
  const restore = (rounded: string) => literals.get(rounded)?.shift() ?? rounded
  const content = reply.content.map((part) =>
    part.type === "tool-call" ? { ...part, arguments: mapNumbers(part.arguments, restore) } : part
  )
  return { ...reply, content }
}
