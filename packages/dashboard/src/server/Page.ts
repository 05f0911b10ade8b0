import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import { readFile } from "node:fs/promises"
import { extname } from "node:path"
import { type Failure, failure } from "../contract/Failures.ts"

/** The same folder from `src/server` and from `dist/server`. */
const folder = new URL("../../dist/web/", import.meta.url)

const types: Readonly<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".png": "image/png",
  ".woff2": "font/woff2"
}

/** No segment starts with a dot, and nothing is decoded, so no path leaves the folder. */
const plain = /^(\/[\w-][\w.-]*)+$/

const missing = failure("RouteNotFound", "The dashboard has no such file. Its page is at its base path.")
const unbuilt = failure("RouteNotFound", "The dashboard's page is not built. Run: npm run build")

/** One of the web app's files. Those under `assets` have their content's hash in their names. */
export const file = (path: string): Effect.Effect<HttpServerResponse.HttpServerResponse, Failure> => {
  const name = path === "/" ? "/index.html" : path
  const contentType = types[extname(name)]
  if (contentType === undefined || !plain.test(name)) return Effect.fail(missing)
  const headers = { "cache-control": name.startsWith("/assets/") ? "max-age=31536000, immutable" : "no-store" }
  return Effect.map(
    Effect.tryPromise({
      try: () => readFile(new URL(`.${name}`, folder)),
      catch: () => (path === "/" ? unbuilt : missing)
    }),
    (bytes) => HttpServerResponse.uint8Array(bytes, { contentType, headers })
  )
}
