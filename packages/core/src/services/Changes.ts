import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import type { RunRef } from "../domain/Run.ts"
import type { Journal } from "./Journal.ts"

/** Sets the timer of the next poll, and gives the function that cancels it. */
type SetPoll = (ring: () => void) => () => void

/** Counts the times that a run may have changed, for all who follow it: by one watch on the store, and one poll. */
export class Changes {
  count = 0
  private next: Effect.Latch | undefined
  private readonly watched = new Set<string>()
  private cancelPoll: (() => void) | undefined
  private waitsOnDriver = 0

  constructor(
    private readonly journal: Journal,
    private readonly scope: Scope.Scope,
    private readonly setPoll: SetPoll | undefined
  ) {}

  /** Whether the next change will be counted, within a poll at the latest. */
  get isListening(): boolean {
    return this.cancelPoll !== undefined || this.waitsOnDriver > 0
  }

  readonly notify = (): void => {
    const { next } = this
    this.count++
    this.next = undefined
    next?.unsafeOpen()
  }

  private readonly poll = () => {
    this.cancelPoll = undefined
    this.notify()
  }

  /** Waits until the count is past `seen`. Notices cost a store's writers something, so they are asked for only now. */
  after(run: RunRef, seen: number | undefined): Effect.Effect<void> {
    return Effect.uninterruptibleMask((restore) => {
      if (seen !== this.count) return Effect.void
      // A poll that is set stays so, as cancelling it would come between a notice and its reader.
      this.cancelPoll ??= this.setPoll?.(this.poll)
      const changed = restore((this.next ??= Effect.unsafeMakeLatch()).await)
      if (this.watched.has(run.uid)) return changed
      this.watched.add(run.uid)
      const unset = Scope.addFinalizer(
        this.scope,
        Effect.sync(() => this.cancelPoll?.())
      )
      // What changed before the watch began gets no notice.
      const watch = Effect.map(Scope.extend(this.journal.watch(run, "commit", this.notify), this.scope), this.notify)
      return Effect.all([unset, Effect.forkIn(Effect.interruptible(watch), this.scope), changed], { discard: true })
    })
  }

  /** For a wait on a driver in this process, whose end is a change. All who end such a wait together count one. */
  during<A, E>(wait: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return Effect.acquireUseRelease(
      Effect.sync(() => (this.waitsOnDriver++, this.count)),
      () => wait,
      (count, exit) =>
        Effect.sync(() => {
          this.waitsOnDriver--
          if (count === this.count && !Exit.isInterrupted(exit)) this.notify()
        })
    )
  }
}
