import type { InvalidInput, SwarmStore } from "@effect-swarm/core"
import type * as HttpApp from "@effect/platform/HttpApp"
import * as HttpServerRequest from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import { failure } from "../contract/Failures.ts"
import type { Definition, Options } from "../Options.ts"
import * as Backend from "../runs/Backend.ts"
import * as Body from "./Body.ts"
import { Caller, Identify, identify } from "./Caller.ts"
import * as Origins from "./Origins.ts"
import * as Page from "./Page.ts"
import { finish, noRoute } from "./Responses.ts"
import * as Router from "./Router.ts"
import * as Settings from "./Settings.ts"

const reads = ["GET", "HEAD"]
const writes = ["POST", "PUT", "DELETE"]

const readOnly = failure("Forbidden", "This caller may only read.")

/** The page and the API. A request's host and origin are checked first, then its caller, and only then is its body read. */
export const make = Effect.fnUntraced(function* (
  options: Options<Definition>
): Effect.fn.Return<HttpApp.Default<never, Scope>, InvalidInput, SwarmStore.SwarmStore | Scope> {
  yield* Settings.check(options)
  const base = Settings.baseOf(options)
  const originOf = Origins.check(options.origins)
  const accessOf = identify(options)
  const router = yield* Router.make(yield* Backend.make(options), base)

  const api = Effect.fnUntraced(function* (request: HttpServerRequest.HttpServerRequest, origin: string) {
    const { headers, method, url } = request
    const isWrite = writes.includes(method)
    if (!isWrite && !reads.includes(method)) return yield* Effect.fail(noRoute)
    const named = Object.entries(headers).filter(([name]) => !name.startsWith(":"))
    const identified = accessOf(new Request(origin + url, { method, headers: named }))
    const access = yield* identified
    if (isWrite && !access.write) return yield* Effect.fail(readOnly)
    const checked = isWrite
      ? HttpServerRequest.fromWeb(
          new Request(origin, {
            method,
            headers: { "content-type": "application/json" },
            body: yield* Body.read(request)
          })
        )
      : request
    return yield* router.pipe(
      Effect.provideService(HttpServerRequest.HttpServerRequest, checked.modify({ url: url.slice(base.length) })),
      Effect.provideService(Caller, access),
      Effect.provideService(Identify, identified)
    )
  })

  return finish(
    Effect.gen(function* () {
      const request = yield* HttpServerRequest.HttpServerRequest
      const origin = yield* originOf(request)
      const [path = ""] = request.url.split("?", 1)
      if (path.startsWith(`${base}/api/`)) return yield* api(request, origin)
      if (!reads.includes(request.method)) return yield* Effect.fail(noRoute)
      // The page's links are relative, so its address must end in a slash.
      if (path === base) return HttpServerResponse.redirect(`${base}/${request.url.slice(base.length)}`)
      return yield* path.startsWith(`${base}/`) ? Page.file(path.slice(base.length)) : Effect.fail(noRoute)
    })
  )
})
