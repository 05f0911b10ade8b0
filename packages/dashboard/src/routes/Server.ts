import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as Schema from "effect/Schema"
import { IdInQuery, LabelsInQuery, optional } from "../contract/Encodings.ts"
import { FleetStatus } from "../contract/Fleet.ts"
import * as Replies from "../contract/Replies.ts"
import * as Requests from "../contract/Requests.ts"
import { created, inAnyScope, paging, search, summary } from "./Parameters.ts"

const { get, post } = HttpApiEndpoint
const { Array: List, String: Text, Struct } = Schema

export const server = HttpApiGroup.make("server", { topLevel: true })
  .add(get("access")`/access`.addSuccess(Replies.Access).annotateContext(summary("What the caller may do")))
  .add(
    get("definitions")`/definitions`
      .addSuccess(Struct({ items: List(Replies.Definition) }))
      .annotateContext(summary("The definitions that this server can start and drive"))
  )
  .add(
    get("storedDefinitions")`/definitions/stored`
      .addSuccess(Struct({ items: List(Text) }))
      .annotateContext(summary("The names of the definitions of the newest 50,000 runs"))
  )
  .add(
    get("inbox")`/inbox`
      .setUrlParams(Struct({ ...inAnyScope, ...paging }))
      .addSuccess(Replies.listing(Replies.InboxItem))
      .annotateContext(summary("All that waits for a person, newest run first. The limit counts runs"))
  )
  .add(
    get("status")`/status`
      .setUrlParams(Struct({ ...inAnyScope, limit: paging.limit }))
      .addSuccess(FleetStatus)
      .annotateContext(summary("Due runs, limits and queues. The limit is for each of the three lists"))
  )
  .add(
    get("list")`/runs`
      .setUrlParams(
        Struct({
          ...inAnyScope,
          status: optional(Replies.RunStatus),
          definition: optional(IdInQuery),
          archived: optional(Schema.BooleanFromString),
          labels: optional(LabelsInQuery),
          search,
          ...paging
        })
      )
      .addSuccess(Replies.listing(Replies.RunSummary))
      .annotateContext(summary("Runs, newest first. The search looks in run ids, scopes, definitions and goals"))
  )
  .add(
    post("start")`/runs`
      .setPayload(Requests.Start)
      .addSuccess(Replies.RunKey, created)
      .annotateContext(summary("Starts a graph or a colony, and drives it in this server or enqueues it"))
  )
