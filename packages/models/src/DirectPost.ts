// A POST through the dispatcher that Node's `fetch` uses, without the web streams and copies that `fetch` adds.
import { STATUS_CODES } from "node:http"
import { pipeline, type Readable, type Transform } from "node:stream"
import { constants, createBrotliDecompress, createUnzip } from "node:zlib"
import type { Received } from "./Bodies.ts"
import { globalDispatcher, noTimeouts } from "./PatientFetch.ts"
import { reusing } from "./Reuse.ts"

/** A mock or a tracer may have been put in place before this module loaded, so only the source can tell. */
const isNodes = reusing((given: typeof fetch) =>
  Function.prototype.toString.call(given).includes("require('internal/deps/undici/undici')")
)

/** Whether `fetch` is still Node's own. Whoever replaced it expects to see every request. */
export const mayPostDirectly = (): boolean => isNodes(fetch) && typeof globalDispatcher()?.request === "function"

// As with `fetch`, a body may lack its trailer.
const unzip = () => createUnzip({ finishFlush: constants.Z_SYNC_FLUSH })

const decoders = new Map<string, () => Transform>([
  ["gzip", unzip],
  ["x-gzip", unzip],
  ["deflate", unzip],
  ["br", () => createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })]
])

const mostCodings = 5

/** Whoever reads the body gets its error, and there may be none who does. */
const ignore = () => {}

const decoded = (body: Readable, codings: string): Readable =>
  codings.split(",", mostCodings).reduceRight((coded, coding) => {
    const decoder = decoders.get(coding.trim().toLowerCase())
    return decoder ? pipeline(coded, decoder(), ignore) : coded
  }, body)

export interface Post {
  readonly headers: Readonly<Record<string, string>>
  readonly body: string
  readonly signal: AbortSignal
}

/** Follows no redirect, and has no time limit. The body that it gives is decompressed. */
export const postDirectly = async (url: string, { body, headers, signal }: Post): Promise<Received> => {
  const { origin, pathname, search } = new URL(url)
  const options = {
    origin,
    path: pathname + search,
    method: "POST" as const,
    headers: { accept: "*/*", "accept-encoding": "gzip, br", ...headers },
    body,
    signal,
    maxRedirections: 0,
    ...noTimeouts
  }
  const response = await globalDispatcher().request(options)
  const received = new Headers()
  // The dispatcher reads a header as UTF-8, and `Headers` takes only Latin-1.
  for (const [name, value] of Object.entries(response.headers))
    received.set(name, String(value).replace(/[\u0100-\uffff]/g, "?"))
  const status = response.statusCode
  return {
    status,
    statusText: STATUS_CODES[status] ?? "",
    headers: received,
    body: decoded(response.body.on("error", ignore), received.get("content-encoding") ?? "")
  }
}
