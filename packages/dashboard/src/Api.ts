import { toPromise } from "@effect-swarm/core/internal"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpApi from "@effect/platform/HttpApi"
import * as HttpApiClient from "@effect/platform/HttpApiClient"
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as HttpApiSchema from "@effect/platform/HttpApiSchema"
import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as OpenApi from "@effect/platform/OpenApi"
import * as Effect from "effect/Effect"

import * as Record from "effect/Record"
import type * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { Id, IdInPath, IdInQuery, LabelsInQuery, optional } from "./contract/Encodings.ts"
import { Failure } from "./contract/Failures.ts"
import * as Replies from "./contract/Replies.ts"
import * as Requests from "./contract/Requests.ts"

export type { Failure } from "./contract/Failures.ts"
export type {
  Access,
  Bodies,
  Conversation,
  Definition,
  Head,
  InboxItem,
  Journal,
  Note,
  Outcome,
  QueuedRequest,
  RunSummary,
  Schedule,
  SharedBudget,
  Snapshot,
  Spawned,
  Step,
  Task,
  Unreadable
} from "./contract/Replies.ts"
export type { Answers, Configure, Fork, Message, Raise, Send, Spawn, Start } from "./contract/Requests.ts"

const { del, get, post, put } = HttpApiEndpoint
const { Array: List, String: Text, Struct } = Schema

const whole = (least: number, most: number) => Schema.NumberFromString.pipe(Schema.int(), Schema.between(least, most))

const Sequence = whole(0, Number.MAX_SAFE_INTEGER)
const paging = { cursor: optional(Text), limit: optional(whole(1, 1000)) }
const search = optional(Text.pipe(Schema.maxLength(1024)))
const scope = IdInQuery
/** A scope that is undefined by mistake must not list every scope. */
const inAnyScope = { scope: Schema.optionalWith(scope, { exact: true }) }
/** With `uid`, a later run that has the same id is not found. */
const run = { scope, uid: optional(Text) }
const inScope = Struct(run)
const position = { ...run, afterSequence: optional(Sequence) }

const name = optional(IdInQuery)
const noteFilter = { channel: name, author: name, kind: name, tag: name, to: name }

const runId = HttpApiSchema.param("runId", IdInPath)
const taskId = HttpApiSchema.param("taskId", IdInPath)
const scheduleId = HttpApiSchema.param("scheduleId", IdInPath)

const summary = (text: string) => OpenApi.annotations({ summary: text })

const created = { status: 201 }

const server = HttpApiGroup.make("server", { topLevel: true })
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
      .annotateContext(summary("Starts a graph or a colony, and drives it in this server"))
  )

const reading = HttpApiGroup.make("reading", { topLevel: true })
  .add(
    get("get")`/runs/${runId}`
      .setUrlParams(Struct({ ...run, ...paging }))
      .addSuccess(Replies.Snapshot)
      .annotateContext(summary("The snapshot, with one page of the tasks"))
  )
  .add(
    get("head")`/runs/${runId}/head`
      .setUrlParams(inScope)
      .addSuccess(Replies.Head)
      .annotateContext(summary("Where the run stands, without reading its journal"))
  )
  .add(
    get("getTask")`/runs/${runId}/tasks/${taskId}`
      .setUrlParams(inScope)
      .addSuccess(Replies.Task)
      .annotateContext(summary("One task"))
  )
  .add(
    get("steps")`/runs/${runId}/tasks/${taskId}/steps`
      .setUrlParams(Struct({ ...run, ...paging }))
      .addSuccess(Replies.page(Replies.Step))
      .annotateContext(summary("A task's steps and waits, in the order that they began"))
  )
  .add(
    get("conversation")`/runs/${runId}/tasks/${taskId}/conversation`
      .setUrlParams(inScope)
      .addSuccess(Replies.Conversation)
      .annotateContext(summary("All that an agent and its model said"))
  )
  .add(
    get("journal")`/runs/${runId}/journal`
      .setUrlParams(Struct({ ...position, limit: optional(whole(1, 20_000)) }))
      .addSuccess(Replies.Journal)
      .annotateContext(summary("A page of events, without bodies: up to 20,000, or as many as fill 8 MiB"))
  )
  .add(
    get("events")`/runs/${runId}/events`
      .setUrlParams(Struct(position))
      .addSuccess(HttpApiSchema.Text({ contentType: "text/event-stream" }))
      .addSuccess(HttpApiSchema.NoContent)
      .annotateContext(summary("Server-sent events until the run settles. Last-Event-ID wins over afterSequence"))
  )
  .add(
    get("bodies")`/runs/${runId}/bodies`
      .setUrlParams(
        Struct({
          ...run,
          sequences: Schema.compose(Schema.split(","), List(whole(1, Number.MAX_SAFE_INTEGER))).pipe(
            Schema.maxItems(1000)
          )
        })
      )
      .addSuccess(Replies.Bodies)
      .annotateContext(summary("The bodies of up to 1,000 events, as in sequences=3,5,8"))
  )
  .add(
    get("notes")`/runs/${runId}/notes`
      .setUrlParams(Struct({ ...run, ...noteFilter, search, ...paging }))
      .addSuccess(Replies.page(Replies.Note))
      .annotateContext(summary("The board's notes, newest first. A channel includes those that were merged into it"))
  )
  .add(
    get("budgets")`/runs/${runId}/budgets`
      .setUrlParams(inScope)
      .addSuccess(Struct({ items: List(Replies.SharedBudget) }))
      .annotateContext(summary("The run's shared budgets, and their use"))
  )

const steering = HttpApiGroup.make("steering", { topLevel: true })
  .add(
    post("cancel")`/runs/${runId}/cancel`
      .setUrlParams(inScope)
      .setPayload(Requests.Plain)
      .addSuccess(Replies.Outcome)
      .annotateContext(summary("Cancels the run for good"))
  )
  .add(
    post("cancelTask")`/runs/${runId}/tasks/${taskId}/cancel`
      .setUrlParams(inScope)
      .setPayload(Requests.Plain)
      .addSuccess(Replies.Outcome)
      .annotateContext(summary("Ends one task, and so blocks those that depend on it"))
  )
  .add(
    post("drain")`/runs/${runId}/drain`
      .setUrlParams(Struct({ ...run, requestId: optional(Id) }))
      .addSuccess(Replies.Outcome)
      .annotateContext(summary("Asks the run's driver to finish its live steps and leave"))
  )
  .add(
    post("resume")`/runs/${runId}/resume`
      .setUrlParams(inScope)
      .addSuccess(Replies.Outcome)
      .annotateContext(summary("Drives the run in this server, as soon as nobody else does"))
  )
  .add(
    post("answer")`/runs/${runId}/answers`
      .setUrlParams(inScope)
      .setPayload(Requests.Answers)
      .addSuccess(Replies.Outcome)
      .annotateContext(summary("Approves, denies, reconciles, or gives a client's results"))
  )
  .add(
    post("raiseBudget")`/runs/${runId}/budgets`
      .setUrlParams(inScope)
      .setPayload(Requests.Raise)
      .addSuccess(Replies.Outcome)
      .annotateContext(summary("Raises a budget, and wakes the tasks that it had suspended"))
  )
  .add(
    post("message")`/runs/${runId}/messages`
      .setUrlParams(inScope)
      .setPayload(Requests.Message)
      .addSuccess(Replies.Outcome)
      .annotateContext(summary("Reaches an agent before its next step. In a colony, the task id is the agent's name"))
  )
  .add(
    post("send")`/runs/${runId}/values`
      .setUrlParams(inScope)
      .setPayload(Requests.Send)
      .addSuccess(Replies.Outcome)
      .annotateContext(summary("Stores a value under a topic, where it waits until one receive takes it"))
  )
  .add(
    post("configure")`/runs/${runId}/settings`
      .setUrlParams(inScope)
      .setPayload(Requests.Configure)
      .addSuccess(Replies.Outcome)
      .annotateContext(summary("Changes a colony's settings"))
  )
  .add(
    post("spawn")`/runs/${runId}/agents`
      .setUrlParams(inScope)
      .setPayload(Requests.Spawn)
      .addSuccess(Replies.Spawned)
      .annotateContext(summary("Adds an agent to a colony"))
  )
  .add(
    post("fork")`/runs/${runId}/fork`
      .setUrlParams(inScope)
      .setPayload(Requests.Fork)
      .addSuccess(Replies.RunKey, created)
      .annotateContext(summary("Starts a new run from a point in this one's history"))
  )
  .add(
    post("rerun")`/runs/${runId}/rerun`
      .setUrlParams(inScope)
      .setPayload(Requests.Rerun)
      .addSuccess(Replies.RunKey, created)
      .annotateContext(summary("Forks a partial or cancelled run, keeping its successes"))
  )
  .add(put("archive")`/runs/${runId}/archive`.setUrlParams(inScope).annotateContext(summary("Archives the run")))
  .add(del("restore")`/runs/${runId}/archive`.setUrlParams(inScope).annotateContext(summary("Undoes archiving")))
  .add(del("delete")`/runs/${runId}`.setUrlParams(inScope).annotateContext(summary("Removes a finished run")))

const ofSchedule = Struct({ scope })

const schedules = HttpApiGroup.make("schedules", { topLevel: true })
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

/** The dashboard's HTTP API. The server also gives it as an OpenAPI document, at `/api/openapi.json`. */
export class Api extends HttpApi.make("effect-swarm")
  .add(server)
  .add(reading)
  .add(steering)
  .add(schedules)
  .addError(Failure)
  .prefix("/api")
  .annotateContext(OpenApi.annotations({ title: "effect-swarm", version: "1" })) {}

export interface ClientOptions {
  /** Where the dashboard is mounted, without `/api`. */
  readonly url: string | URL
  readonly token?: string | Redacted.Redacted | undefined
}

/** An error holds its request, and `console.log` shows all of that. */
const forgetToken = ({ request }: { readonly request: HttpClientRequest.HttpClientRequest }) =>
  Effect.sync(() => Object.assign(request.headers, { authorization: "[redacted]" }))

const withToken = (token: string | Redacted.Redacted) => (http: HttpClient.HttpClient) =>
  http.pipe(
    HttpClient.mapRequest(HttpClientRequest.bearerToken(token)),
    HttpClient.tap(forgetToken),
    HttpClient.tapError(forgetToken)
  )

/** A typed client, over the `HttpClient` service. */
export const client = ({ token, url }: ClientOptions) => {
  const { origin, pathname } = new URL(url)
  return HttpApiClient.make(Api, {
    baseUrl: origin + pathname.replace(/\/$/, ""),
    transformClient: token === undefined ? undefined : withToken(token)
  })
}

type Client = Effect.Effect.Success<ReturnType<typeof client>>

export type PromiseClient = {
  readonly [Name in keyof Client]: Client[Name] extends (request: infer Request) => Effect.Effect<infer A, unknown>
    ? (request: Request, options?: { readonly signal?: AbortSignal | undefined }) => Promise<Exclude<A, [any, any]>>
    : never
}

type Call = (request: unknown) => Effect.Effect<unknown, unknown>

/** The same client over `fetch`, whose calls give promises that reject with a `Failure`. */
export const createClient = (options: ClientOptions): PromiseClient => {
  const calls = Effect.runSync(Effect.provide(client(options), FetchHttpClient.layer)) as Record<keyof Client, Call>
  const promised = (call: Call) => (request: unknown, given?: { readonly signal?: AbortSignal | undefined }) =>
    toPromise(call(request), given?.signal)
  return Record.map(calls, promised) as PromiseClient
}
