import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as Schema from "effect/Schema"
import { IdInQuery, optional } from "../contract/Encodings.ts"
import * as Replies from "../contract/Replies.ts"
import * as Requests from "../contract/Requests.ts"
import { inAnyScope, paging, scheduleId, scope, summary } from "./Parameters.ts"

const { del, get, post } = HttpApiEndpoint
const { Struct } = Schema

const ofSchedule = Struct({ scope })

export const schedules = HttpApiGroup.make("schedules", { topLevel: true })
  .add(
    get("listSchedules")`/schedules`
      .setUrlParams(Struct({ ...inAnyScope, definition: optional(IdInQuery), ...paging }))
      .addSuccess(Replies.listing(Replies.Schedule))
      .annotateContext(summary("Schedules, newest first"))
  )
  .add(
    get("getSchedule")`/schedules/${scheduleId}`
      .setUrlParams(ofSchedule)
      .addSuccess(Replies.Schedule)
      .annotateContext(summary("One schedule, with its next tick and its latest ones"))
  )
  .add(
    post("pauseSchedule")`/schedules/${scheduleId}/pause`
      .setUrlParams(ofSchedule)
      .setPayload(Requests.Plain)
      .addSuccess(Replies.Outcome)
      .annotateContext(summary("Skips its ticks until it is unpaused"))
  )
  .add(
    post("unpauseSchedule")`/schedules/${scheduleId}/unpause`
      .setUrlParams(ofSchedule)
      .setPayload(Requests.Plain)
      .addSuccess(Replies.Outcome)
      .annotateContext(summary("Undoes pausing"))
  )
  .add(
    post("triggerSchedule")`/schedules/${scheduleId}/trigger`
      .setUrlParams(ofSchedule)
      .setPayload(Requests.Plain)
      .addSuccess(Replies.Triggered)
      .annotateContext(summary("Has a worker start a run now, even while the schedule is paused"))
  )
  .add(
    del("unschedule")`/schedules/${scheduleId}`
      .setUrlParams(ofSchedule)
      .addSuccess(Replies.Outcome)
      .annotateContext(summary("Removes the schedule. The runs that it started go on"))
  )
