import type { Background } from "./Background.ts"
import type { Queue } from "./Queue.ts"

/** A timer is a time of day, which the clock may be set past, so a distant one is looked at again each day. */
const longestWait = 24 * 3_600_000

/** Gives the function that makes sure of a signal at the run's next timer, and at the end of a drain's grace. */
export const timersOf = (queue: Queue, { after }: Background, drainGrace: number) => {
  let armed: { readonly at: number; readonly cancel: () => void } | undefined
  let inGrace = false
  const ring = () => {
    armed = undefined
    queue.offer({ _tag: "Timer" })
  }
  const endGrace = () => queue.offer({ _tag: "GraceOver" })
  return (at: number, now: number): void => {
    if (at < (armed?.at ?? Infinity)) {
      armed?.cancel()
      armed = { at, cancel: after(Math.min(longestWait, at - now), ring) }
    }
    // With no grace it waits for no clock, so that a layer can close under a `TestClock`.
    if (queue.draining && !inGrace) void (drainGrace > 0 ? after(drainGrace, endGrace) : endGrace())
    inGrace = queue.draining
  }
}
