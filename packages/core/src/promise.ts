import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Stream from "effect/Stream"
import * as Arguments from "./client/Arguments.ts"
import { work } from "./client/Worker.ts"
import { hostOf } from "./client/Client.ts"
import { type Host, start } from "./client/Start.ts"
import type * as Types from "./client/Types.ts"
import { isFinished, type RunKey } from "./domain/Run.ts"
import { InvalidInput } from "./domain/RunErrors.ts"
import type { Page, RunSummary, Snapshot } from "./domain/Snapshot.ts"
import type { EventOptions, RunEvent } from "./client/Waiting.ts"
import type { Model } from "./ports/Model.ts"
import type { SwarmStore } from "./ports/SwarmStore.ts"
import { define } from "./Swarm.ts"
import type { Agents, Options, Reducers } from "./definition/Options.ts"
import type { ContextCheck, RequirementsOf } from "./definition/Infer.ts"
import type * as Worker from "./Worker.ts"

type Abortable = {
  readonly signal?: AbortSignal | undefined
}

export interface Handle<Entry, Context = unknown> extends RunKey {
  readonly result: Promise<Snapshot<Entry, Context>>
  /** Aborting the signal ends the iteration, and leaves the run alone. */
  readonly events: (options?: EventOptions & Abortable) => AsyncIterable<RunEvent>
  readonly cancel: () => Promise<void>
  readonly drain: () => Promise<void>
}

type Plain = Exclude<
  keyof Types.Runs,
  "attach" | "events" | "export" | "import" | "fork" | "rerun" | "list" | "pendingApprovals" | "prune"
>

type Promised<F> = F extends (...args: infer P) => Effect.Effect<infer A, any> ? (...args: P) => Promise<A> : never

/** The Effect API's calls, as promises that reject with its tagged errors. A `signal` on `run` or `resume` cancels the run. */
export type Swarm<A, R, Context, Entry = Types.Entry<A, R>> = {
  readonly [Name in Plain]: Promised<Types.Runs<Entry, Context>[Name]>
} & {
  readonly run: (options: Types.RunOptions<Types.Task<A, R>, Context> & Abortable) => Promise<Handle<Entry, Context>>
  readonly enqueue: (
    options: Types.RunOptions<Types.Task<A, R>, Context> & Types.EnqueueTime
  ) => Promise<Handle<Entry, Context>>
  readonly resume: (options: Types.ResumeOptions & Abortable) => Promise<Handle<Entry, Context>>
  readonly attach: (key: RunKey) => Promise<Handle<Entry, Context>>
  readonly fork: (key: RunKey, options?: Types.ForkOptions) => Promise<Handle<Entry, Context>>
  readonly rerun: (key: RunKey, options?: Types.RerunOptions) => Promise<Handle<Entry, Context>>
  readonly list: Types.Scoped<Types.ListOptions, Promise<Page<RunSummary>>>
  readonly pendingApprovals: Types.Scoped<Types.ApprovalsOptions, Promise<Page<Types.InboxItem>>>
  readonly prune: Types.Scoped<Types.PruneOptions, Promise<number>>
  readonly recover: (options?: { readonly limit?: number | undefined }) => Promise<Array<Handle<Entry, Context>>>
  readonly events: (key: RunKey, options?: EventOptions & Abortable) => AsyncIterable<RunEvent>
  readonly export: (key: RunKey) => AsyncIterable<string>
  readonly import: (lines: AsyncIterable<string> | Iterable<string>) => Promise<RunKey>
  /** Makes this process a worker for the definition, until `close`. */
  readonly startWorker: (options?: Worker.Options) => Promise<void>
  /** Drains the runs that this process drives, which stay resumable, and closes the store. */
  readonly close: () => Promise<void>
}

/** Services that handlers require besides `Model` come with `store`, by `Layer.merge`. */
type Layers<Needs> = {
  readonly store: Layer.Layer<SwarmStore | Exclude<Needs, Model>, unknown>
  readonly model?: Layer.Layer<Model, unknown> | undefined
} & (Model extends Needs ? { readonly model: Layer.Layer<Model, unknown> } : unknown)

const unwrap = <A>(exit: Exit.Exit<A, unknown>): A => {
  if (Exit.isSuccess(exit)) return exit.value
  throw Cause.squash(exit.cause)
}

const whenAborted = (signal: AbortSignal) =>
  Effect.async<void>((resume) => {
    const abort = () => resume(Effect.void)
    if (signal.aborted) return abort()
    signal.addEventListener("abort", abort)
    return Effect.sync(() => signal.removeEventListener("abort", abort))
  })

type Given = Options & {
  readonly store: Layer.Layer<SwarmStore, unknown>
  readonly model?: Layer.Layer<Model, unknown> | undefined
}

const open = ({ model, store, ...options }: Given): Swarm<any, any, any, any> => {
  if (!store) throw new InvalidInput({ message: "createSwarm needs a `store` layer, such as MemoryStore.layer." })
  const definition = define<string, {}, {}, any>(options)
  const runtime = ManagedRuntime.make(Layer.provide(definition.layer, model ? Layer.merge(store, model) : store))
  const host = Effect.flatMap(definition, hostOf)
  const pending = new Set<Promise<unknown>>()
  let used = false
  let closing: Promise<void> | undefined

  const run = async <A>(effect: Effect.Effect<A, unknown, Effect.Effect.Context<typeof host>>) => {
    if (closing) throw new InvalidInput({ message: "The swarm is closed. Create another." })
    used = true
    const exit = runtime.runPromiseExit(effect)
    pending.add(exit)
    return unwrap(await exit.finally(() => pending.delete(exit)))
  }

  const call =
    <P extends Array<unknown>, A>(pick: (swarm: Types.Swarm) => (...args: P) => Effect.Effect<A, unknown>) =>
    (...args: P) =>
      run(Effect.flatMap(definition, (swarm) => pick(swarm)(...args)))

  const iterate = <A>(
    pick: (swarm: Types.Swarm) => Stream.Stream<A, unknown>,
    signal?: AbortSignal
  ): AsyncIterable<A> => ({
    async *[Symbol.asyncIterator]() {
      const stream = pick(await run(definition))
      for await (const chunk of Stream.toAsyncIterable(
        Stream.chunks(signal ? Stream.interruptWhen(stream, whenAborted(signal)) : stream)
      )) {
        for (const item of chunk) if (!signal?.aborted) yield item
      }
    }
  })

  const wrap = (handle: Types.Handle<any>): Handle<any> => {
    let result: Promise<Snapshot<any>> | undefined
    return {
      scope: handle.scope,
      runId: handle.runId,
      // Lazy, so that nobody pays for a snapshot, or meets a rejection, that they did not ask for.
      get result() {
        return (result ??= run(handle.result))
      },
      events: ({ signal, ...rest } = {}) => iterate(() => handle.events(rest), signal),
      cancel: () => run(handle.cancel()),
      drain: () => run(handle.drain())
    }
  }

  const cancelOn = async (
    signal: AbortSignal | undefined,
    started: Effect.Effect<Types.Handle<any>, unknown, Effect.Effect.Context<typeof host>>
  ) => {
    const watch = (handle: Types.Handle<any>, { scheduler }: Host, aborted: Effect.Effect<void>) => {
      // A suspended run may be resumed, so the signal still counts then.
      const finished = Effect.flatMap(Effect.exit(handle.result), (exit) =>
        Exit.isSuccess(exit) && isFinished(exit.value.run.status)
          ? Effect.succeed(Effect.void)
          : Effect.async<never>(() => {})
      )
      scheduler.background(Effect.flatten(Effect.raceFirst(Effect.as(aborted, handle.cancel()), finished)))
      return handle
    }
    return wrap(
      await run(
        signal ? Effect.zipWith(started, host, (handle, own) => watch(handle, own, whenAborted(signal))) : started
      )
    )
  }

  const close = async () => {
    if (used) await runtime.runPromiseExit(Effect.flatMap(host, ({ scheduler }) => scheduler.close))
    await Promise.allSettled(pending)
    await runtime.dispose()
  }

  return {
    run: ({ signal, ...given }) =>
      cancelOn(
        signal,
        Effect.flatMap(Effect.zipRight(Arguments.run(given), host), (own) =>
          start(own, given, { drive: true, cancelled: signal?.aborted })
        )
      ),
    resume: ({ signal, ...given }) =>
      cancelOn(
        signal,
        Effect.flatMap(definition, (swarm) =>
          signal?.aborted
            ? Effect.zipRight(
                Effect.catchTag(swarm.cancel(given), "RunFinished", () => Effect.void),
                swarm.attach(given)
              )
            : swarm.resume(given)
        )
      ),
    enqueue: async (given) => wrap(await call((swarm) => swarm.enqueue)(given)),
    attach: async (key) => wrap(await call((swarm) => swarm.attach)(key)),
    fork: async (key, given) => wrap(await call((swarm) => swarm.fork)(key, given)),
    rerun: async (key, given) => wrap(await call((swarm) => swarm.rerun)(key, given)),
    recover: async (given) => (await call((swarm) => swarm.recover)(given)).map(wrap),
    events: (key, { signal, ...rest } = {}) => iterate((swarm) => swarm.events(key, rest), signal),
    export: (key) => iterate((swarm) => swarm.export(key)),
    import: (lines) =>
      run(
        Effect.flatMap(definition, (swarm) =>
          swarm.import(
            Symbol.asyncIterator in lines
              ? Stream.fromAsyncIterable(lines, (error) => error)
              : Stream.fromIterable(lines)
          )
        )
      ),
    get: call((swarm) => swarm.get),
    getPage: call((swarm) => swarm.getPage),
    getTask: call((swarm) => swarm.getTask),
    conversation: call((swarm) => swarm.conversation),
    fold: call((swarm) => swarm.fold),
    bodies: call((swarm) => swarm.bodies),
    request: call((swarm) => swarm.request),
    archive: call((swarm) => swarm.archive),
    list: (given?: Types.ListOptions) => run(Effect.flatMap(definition, (swarm) => swarm.list(given))),
    pendingApprovals: (given?: Types.ApprovalsOptions) =>
      run(Effect.flatMap(definition, (swarm) => swarm.pendingApprovals(given))),
    cancel: call((swarm) => swarm.cancel),
    message: call((swarm) => swarm.message),
    post: call((swarm) => swarm.post),
    readChannel: call((swarm) => swarm.readChannel),
    readClaims: call((swarm) => swarm.readClaims),
    answer: call((swarm) => swarm.answer),
    raiseBudget: call((swarm) => swarm.raiseBudget),
    readBudget: call((swarm) => swarm.readBudget),
    prune: (given: Types.PruneOptions) => run(Effect.flatMap(definition, (swarm) => swarm.prune(given))),
    delete: call((swarm) => swarm.delete),
    startWorker: (given) =>
      run(
        Effect.zipWith(Arguments.worker(given), host, ({ capacity }, own) => {
          own.scheduler.background(Effect.scoped(Effect.zipRight(work([own], capacity), Effect.never)))
        })
      ),
    close: () => (closing ??= close())
  }
}

/** A swarm for code that doesn't use Effect. It takes a definition's options, and the layers `store` and `model`. */
export const createSwarm = <A extends Agents = {}, R extends Reducers = {}, Context = unknown>(
  options: Options<string, A, R, Context> &
    NoInfer<Layers<RequirementsOf<A[keyof A] | R[keyof R]>> & ContextCheck<A[keyof A] | R[keyof R], Context>>
): Swarm<A, R, Context> => open(options)
