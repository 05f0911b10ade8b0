import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import * as Effect from "effect/Effect"
import { Api } from "../Api.ts"
import { failure } from "../contract/Failures.ts"
import type { Backend } from "../runs/Backend.ts"
import { describe } from "../runs/Definitions.ts"
import * as Fleet from "../runs/Fleet.ts"
import * as Inbox from "../runs/Inbox.ts"
import * as Listing from "../runs/Listing.ts"
import * as Starting from "../runs/Starting.ts"
import { Caller, sees } from "../server/Caller.ts"

const outOfScope = failure("Forbidden", "This caller may not start a run in that scope.")

const noQueues = failure(
  "Forbidden",
  "This caller may not put a run in a queue, where it could hold up other scopes. To allow it, have `authorise` give `joinQueues: true`."
)

/** The routes that name no run. */
export const server = (backend: Backend) =>
  HttpApiBuilder.group(Api, "server", (handlers) =>
    handlers
      .handle("access", () => Caller)
      .handle("definitions", () => Effect.succeed({ items: backend.served.map(describe) }))
      .handle("storedDefinitions", () => Listing.definitions(backend))
      .handle("inbox", ({ urlParams }) => Inbox.page(backend, urlParams))
      .handle("status", ({ urlParams }) => Fleet.status(backend, urlParams))
      .handle("list", ({ urlParams }) => Listing.page(backend, urlParams))
      .handle("start", ({ payload }) =>
        Effect.gen(function* () {
          const caller = yield* Caller
          if (!sees(caller, payload.scope)) return yield* Effect.fail(outOfScope)
          if (payload.queue && !caller.joinQueues) return yield* Effect.fail(noQueues)
          return yield* Starting.start(backend, { ...payload, by: caller.by })
        })
      )
  )
