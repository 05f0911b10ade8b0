import type * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { RunKey, RunRef } from "../domain/Run.ts"
import type { Page, RunSummary, Snapshot } from "../domain/Snapshot.ts"
import type { Model } from "../ports/Model.ts"
import type { SwarmStore } from "../ports/SwarmStore.ts"
import type { plainCalls } from "./Client.ts"
import type * as Runs from "./RunsTypes.ts"
import type * as Types from "./SwarmTypes.ts"
import type { WorkerOptions } from "./Worker.ts"

type Abortable = {
  readonly signal?: AbortSignal | undefined
}

export interface Handle<Entry, Context = unknown> extends RunRef {
  readonly result: Promise<Snapshot<Entry, Context>>
  /** Aborting the signal ends the iteration, and leaves the run alone. */
  readonly events: (options?: Runs.EventOptions & Abortable) => AsyncIterable<Runs.RunEvent>
  readonly cancel: () => Promise<void>
  readonly drain: (sender?: Runs.Sender) => Promise<void>
}

type Plain = Exclude<keyof typeof plainCalls, "list" | "pendingApprovals" | "prune">

type Promised<F> = F extends (...args: infer P) => Effect.Effect<infer A, any> ? (...args: P) => Promise<A> : never

/** The Effect API's calls, as promises that reject with its tagged errors. A `signal` on `run` or `resume` cancels the run. */
export type Swarm<A, R, Context, Entry = Types.Entry<A, R>> = {
  readonly [Name in Plain]: Promised<Runs.Runs<Entry, Context>[Name]>
} & {
  readonly run: (options: Types.RunOptions<Types.Task<A, R>, Context> & Abortable) => Promise<Handle<Entry, Context>>
  readonly enqueue: (
    options: Types.RunOptions<Types.Task<A, R>, Context> & Types.EnqueueTime
  ) => Promise<Handle<Entry, Context>>
  readonly resume: (options: Types.ResumeOptions & Abortable) => Promise<Handle<Entry, Context>>
  readonly attach: (key: RunKey) => Promise<Handle<Entry, Context>>
  readonly fork: (key: RunKey, options?: Runs.ForkOptions) => Promise<Handle<Entry, Context>>
  readonly rerun: (key: RunKey, options?: Runs.RerunOptions) => Promise<Handle<Entry, Context>>
  readonly list: Runs.Scoped<Runs.ListOptions, Promise<Page<RunSummary>>>
  readonly pendingApprovals: Runs.Scoped<Runs.ApprovalsOptions, Promise<Page<Runs.InboxItem>>>
  readonly prune: Runs.Scoped<Runs.PruneOptions, Promise<number>>
  readonly recover: (options?: { readonly limit?: number | undefined }) => Promise<Array<Handle<Entry, Context>>>
  readonly events: (key: RunKey, options?: Runs.EventOptions & Abortable) => AsyncIterable<Runs.RunEvent>
  readonly export: (key: RunKey) => AsyncIterable<string>
  readonly import: (lines: AsyncIterable<string> | Iterable<string>) => Promise<RunKey>
  /** Makes this process a worker for the definition, until `close`. */
  readonly startWorker: (options?: WorkerOptions) => Promise<void>
  /** Drains the runs that this process drives, which stay resumable, and closes the store. */
  readonly close: () => Promise<void>
}

/** Services that handlers require besides `Model` come with `store`, by `Layer.merge`. */
export type Layers<Needs> = {
  readonly store: Layer.Layer<SwarmStore | Exclude<Needs, Model>, unknown>
  readonly model?: Layer.Layer<Model, unknown> | undefined
} & (Model extends Needs ? { readonly model: Layer.Layer<Model, unknown> } : unknown)
