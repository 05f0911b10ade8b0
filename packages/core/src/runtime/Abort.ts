import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"

type Child = Pick<Abort, "abort">

/** An `AbortSignal` that is made only if someone asks for it, as most tasks never do. */
export class Abort {
  reason: Error | undefined
  private controller: AbortController | undefined
  private children: Set<Child> | undefined

  /** `grace` is the milliseconds that an interrupted handler waits for its promise. */
  constructor(public grace: number) {}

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

  /** Runs `work` for at most `millis`. Then its signal aborts, it is interrupted, and this fails once it has stopped. */
  within<A, E, R, Late extends Error>(
    millis: number | undefined,
    late: () => Late,
    work: (abort: Abort) => Effect.Effect<A, E, R>
  ): Effect.Effect<A, E | Late, R> {
    if (millis === undefined) return work(this)
    if (millis <= 0) return Effect.failSync(late)
    const child = new Abort(this.grace)
    const expire = () => {
      const error = late()
      child.abort(error, millis)
      return Effect.fail(error)
    }
    return Effect.acquireUseRelease(
      Effect.suspend(() => {
        this.adopt(child)
        return Effect.fork(Effect.interruptible(work(child)))
      }),
      (fiber) =>
        Effect.flatMap(Effect.timeoutOption(Fiber.await(fiber), millis), (exit): Effect.Effect<A, E | Late> =>
          Option.getOrElse(exit, expire)
        ),
      (fiber) => Effect.map(Fiber.interrupt(fiber), () => this.release(child))
    )
  }
}
