import type { RunKey } from "@effect-swarm/core"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpApiClient from "@effect/platform/HttpApiClient"
import type { HttpApiDecodeError } from "@effect/platform/HttpApiError"
import * as HttpClient from "@effect/platform/HttpClient"
import type { HttpClientError } from "@effect/platform/HttpClientError"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type { ParseError } from "effect/ParseResult"
import { Api, type Failure } from "../../../src/Api.ts"
import { cell } from "./Cell.ts"
import { token } from "./Token.ts"

/** Where the dashboard is mounted. */
export const base = new URL(".", location.href).href.replace(/\/$/, "")

/** Whether the last request got an answer from the server. */
export const reachable = cell(true)

export class ApiError extends Error {
  constructor(
    readonly tag: Failure["_tag"] | "Unreachable",
    message: string
  ) {
    super(message)
  }
}

export const failedWith = (error: unknown, tag: ApiError["tag"]) => error instanceof ApiError && error.tag === tag

export const credentials = (): Record<string, string> => {
  const value = token.get()
  return value === undefined ? {} : { authorization: `Bearer ${value}` }
}

const client = HttpApiClient.make(Api, {
  baseUrl: base,
  transformClient: HttpClient.mapRequest((request) => HttpClientRequest.setHeaders(request, credentials()))
}).pipe(Effect.provide(FetchHttpClient.layer), Effect.runSync)

type Fault = Failure | HttpClientError | HttpApiDecodeError | ParseError

const errorOf = ({ _tag, message }: Fault) =>
  _tag === "RequestError" || _tag === "ResponseError"
    ? new ApiError("Unreachable", "The server does not answer. Check that it is still running.")
    : new ApiError(_tag === "ParseError" || _tag === "HttpApiDecodeError" ? "InvalidInput" : _tag, message)

/** One call of the typed client, as a promise that rejects with an `ApiError`. */
export const call = async <A>(send: (api: typeof client) => Effect.Effect<A, Fault>, signal?: AbortSignal) => {
  const exit = await Effect.runPromiseExit(Effect.mapError(send(client), errorOf), signal && { signal })
  signal?.throwIfAborted()
  reachable.set(!Option.exists(Option.flatMap(Exit.causeOption(exit), Cause.failureOption), isUnreachable))
  if (Exit.isFailure(exit)) throw Cause.originalError(Cause.squash(exit.cause))
  return exit.value
}

const isUnreachable = (error: ApiError) => error.tag === "Unreachable"

/** The parts of a request that name a run. */
export const about = <Params extends object = {}>({ runId, scope }: RunKey, params?: Params) => ({
  path: { runId },
  urlParams: Object.assign({ scope }, params)
})
