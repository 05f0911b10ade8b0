// Watches due runs where no fault strikes: each must soon get a place that nobody uses, and its scope's turn.
import { type RunEvent, SwarmStore } from "@effect-swarm/core"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { endsAttempt } from "./checks/Graph.ts"
import type { Fleet, World } from "./Fleet.ts"
import type { Process } from "./Kernel.ts"
import type { Claim } from "./Recording.ts"

/** Three polls, in milliseconds. */
const patience = 450

/** Whether the run is ending, or a task is running that does more than stand in line for the permit of its binding. */
const isAtWork = (events: ReadonlyArray<RunEvent>, isInLine: boolean) => {
  const working = new Set<unknown>()
  for (const event of events) {
    if (!("taskId" in event)) continue
    if (endsAttempt(event)) working.delete(event.taskId)
    const isStart = event.type === "task.started" && !(event.awaitsPermit && isInLine)
    if (isStart || event.type === "permit.taken") working.add(event.taskId)
  }
  return working.size > 0 || events.some(({ type }) => type === "run.ended")
}

const usesPlace = ({ kernel, recording }: World, { from, run: { events, ref }, to }: Claim) => {
  const tickets = [...recording.tickets.all.values()].filter((each) => each.run.uid === ref?.uid && each.keys.size > 0)
  const since = kernel.now - patience
  if (to !== undefined) return to > since
  const isInLine = tickets.every(({ isBooked }) => !isBooked)
  return Math.max(from, events.at(-1)?.timestamp ?? 0) > since || isAtWork(events, isInLine)
}

const hasRoom = (world: World, worker: Process, scope: string) => {
  const { capacity = Infinity, perScope = Infinity } = world.scenario
  const used = world.recording.claims.filter((claim) => claim.worker === worker && usesPlace(world, claim))
  return used.length < capacity && used.filter(({ run }) => run.ref?.scope === scope).length < perScope
}

/** It ends only once a run has waited in vain. */
export const watchPlaces = (world: World, fleet: Fleet): Effect.Effect<void, unknown> =>
  Effect.gen(function* () {
    const { kernel, recording, stores } = world
    // A run that is let go without a commit seems to have been due for longer, so one look proves nothing.
    for (let looks = 0; ;) {
      yield* Effect.sleep(patience / 4)
      const due = yield* Context.get(stores, SwarmStore.SwarmStore).dueRuns()
      const workers = [...fleet.instances].filter(({ process }) => process.bornAt < kernel.now - patience)
      const [late] = due.filter(
        ({ oldestAge, scope }) => oldestAge > patience && workers.some(({ process }) => hasRoom(world, process, scope))
      )
      looks = late ? looks + 1 : 0
      if (!late || looks < 3) continue
      const message = `A run of ${late.scope} has been due for ${late.oldestAge} ms, while a worker had a place that it did not use.`
      return void recording.violations.push({ rule: "places", message, at: kernel.now })
    }
  })
