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
  return (at: number, now: number): void => {
    if (at < (armed?.at ?? Infinity)) {
      armed?.cancel()
      armed = { at, cancel: after(Math.min(longestWait, at - now), ring) }
    }
    if (queue.draining && !inGrace) after(drainGrace, () => queue.offer({ _tag: "GraceOver" }))
    inGrace = queue.draining
  }
}
