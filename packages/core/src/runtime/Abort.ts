import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"

/** A timeout whose work is waiting looks again no sooner than this. */
const leastRest = 20

type Child = Pick<Abort, "abort">

/** An `AbortSignal` that is made only if someone asks for it, as most tasks never do. */
export class Abort {
  reason: Error | undefined
  private controller: AbortController | undefined
  private children: Set<Child> | undefined

  /** How many handlers under it only wait, since when, and for how long they have before. */
  private resting: { count: number; since: number; before: number } | undefined

  /** `grace` is the milliseconds that an interrupted handler waits for its promise. */
  constructor(
    public grace: number,
    private readonly parent?: Abort,
    /** Whose waits count as its own, where work under it waits through that one. */
    private readonly beside?: Abort
  ) {}

  /** Says that a handler under it only waits, until the function that this gives is called with the time. */
  private rest(now: number): (now: number) => void {
    const [resting, wakeParent] = [(this.resting ??= { count: 0, since: 0, before: 0 }), this.parent?.rest(now)]
    if (resting.count++ === 0) resting.since = now
    return (end) => {
      if (--resting.count === 0) resting.before += end - resting.since
      wakeParent?.(end)
    }
  }

  /** The milliseconds for which handlers under it have only waited. */
  restedBy(now: number): number {
    const { before = 0, count = 0, since = 0 } = this.resting ?? {}
    return before + (count > 0 ? now - since : 0)
  }

  /** Runs a wait that counts for no timeout. */
  during<A, E>(wait: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return Effect.acquireUseRelease(
      Effect.map(Clock.currentTimeMillis, (now) => this.rest(now)),
      () => wait,
      (wake) => Effect.map(Clock.currentTimeMillis, wake)
    )
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController()
    if (this.reason) this.controller.abort(this.reason)
    return this.controller.signal
  }

  get isAborted(): boolean {
    return this.reason !== undefined
  }

  abort(reason: Error, grace = this.grace): void {
    this.reason ??= reason
    this.grace = Math.min(this.grace, grace)
    this.controller?.abort(this.reason)
    for (const child of this.children ?? []) child.abort(reason, grace)
  }

  /** Passes a later abort on. It is no listener of the signal, as Node warns of a leak at the 11th. */
  adopt(child: Child): void {
    this.children = (this.children ?? new Set<Child>()).add(child)
  }

  release(child: Child): void {
    this.children?.delete(child)
  }

  /**
   * Runs `work` for at most `millis`. Then its signal aborts, it is interrupted, and this fails once it has stopped. The
   * time that it only waits counts for a deadline, and for no timeout.
   */
  within<A, E, R, Late extends Error>(
    millis: number | undefined,
    late: () => Late,
    work: (abort: Abort) => Effect.Effect<A, E, R>,
    kind: "timeout" | "deadline" = "timeout"
  ): Effect.Effect<A, E | Late, R> {
    if (millis === undefined) return work(this)
    if (millis <= 0) return Effect.failSync(late)
    const child = new Abort(this.grace, this)
    const waiter = this.beside ?? child
    const expire = () => {
      const error = late()
      child.abort(error, millis)
      return Effect.fail(error)
    }
    const wait = (fiber: Fiber.Fiber<A, E>, left: number, granted: number): Effect.Effect<A, E | Late> =>
      Effect.flatMap(Effect.timeoutOption(Fiber.await(fiber), left), (exit) =>
        Option.getOrElse(exit, () =>
          Effect.flatMap(Clock.currentTimeMillis, (now) => {
            const owed = kind === "timeout" ? waiter.restedBy(now) - granted : 0
            const more = waiter.resting?.count ? Math.max(owed, leastRest) : owed
            return kind === "timeout" && more > 0 ? wait(fiber, more, granted + more) : expire()
          })
        )
      )
    return Effect.acquireUseRelease(
      Effect.suspend(() => {
        this.adopt(child)
        return Effect.fork(Effect.interruptible(work(child)))
      }),
      (fiber) => Effect.flatMap(Clock.currentTimeMillis, (now) => wait(fiber, millis, waiter.restedBy(now))),
      (fiber) => Effect.map(Fiber.interrupt(fiber), () => this.release(child))
    )
  }
}
