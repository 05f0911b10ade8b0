import type { IncomingHttpHeaders } from "node:http"
import type { Reply, Usage, View, Wire } from "./neutral.ts"

/** A broken rule, with the provider's status and message. */
export class Refusal extends Error {
  readonly rule: string
  readonly status: number

  constructor(rule: string, message: string, status = 400) {
    super(message)
    this.rule = rule
    this.status = status
  }
}

export const demand = (holds: unknown, rule: string, message: string, status?: number): void => {
  if (!holds) throw new Refusal(rule, message, status)
}

export interface Request {
  readonly body: Wire
  readonly headers: IncomingHttpHeaders
}

/** One reply in both forms. An event that is a string is sent as it is. */
export interface Written {
  readonly whole: object
  readonly events: ReadonlyArray<Wire>
  readonly signature?: string | undefined
}

export interface Accepted {
  readonly view: View
  readonly write: (reply: Reply, usage: Usage) => Written
}

/** One model behind one API. */
export interface Provider {
  /** As `Models.make` takes it. */
  readonly id: string
  /** The API's root, and the endpoints under it. */
  readonly base: string
  readonly paths: ReadonlyArray<string>
  /** The header that holds the key. `authorization` holds it as a bearer token. */
  readonly keyHeader: string
  readonly badKey: Refusal
  readonly errorOf: (refusal: Refusal) => object
  /** Throws a `Refusal`. */
  readonly accept: (request: Request) => Accepted
  /** The answer to a GET, if there is one. The model is loaded once it has been asked something. */
  readonly get?: (path: string, isLoaded: boolean) => object | undefined
}
