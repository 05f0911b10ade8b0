import * as Effect from "effect/Effect"
import { Dice } from "./Dice.ts"
import type { Call, World } from "./Fleet.ts"
import type { RunRecording } from "./Recording.ts"
import type { Order } from "./Scenario.ts"

/** Whoever looks after a scenario's schedule. */
export class Scheduling {
  private isOver = false
  private given = 0
  private readonly world: World
  private readonly ask: (call: Call) => void
  private readonly key: { readonly scope: string; readonly scheduleId: string }

  constructor(world: World, scope: string, ask: (dice: Dice, call: Call) => void) {
    const dice = new Dice(world.scenario.seed, "schedule")
    this.world = world
    this.ask = (call) => ask(dice, call)
    this.key = { scope, scheduleId: "tick" }
  }

  private give(order: Order) {
    const { key } = this
    const requestId = `order-${++this.given}`
    this.world.recording.reach(`schedule: ${order.kind}`)
    if (order.kind === "outage") return this.world.kernel.skip(order.duration)
    this.ask((swarm, client = swarm) => {
      if (order.kind !== "set") return client[calls[order.kind]](key, { requestId })
      const { catchUp, cron, overlap, tasks } = order
      return swarm.schedule({ ...key, catchUp, cron, overlap, tasks: tasks as ReadonlyArray<any> })
    })
  }

  /** Gives each order in its time, whatever became of the one before. */
  readonly giveOrders: Effect.Effect<void> = Effect.gen(this, function* () {
    for (const order of this.world.scenario.schedule ?? []) {
      yield* Effect.sleep(order.delay)
      this.give(order)
    }
    this.isOver = true
  })

  /** Ends once the run that stores a schedule has. One that outlasts the orders is removed. */
  tend(run: RunRecording): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      while (!run.isFinished) {
        yield* Effect.sleep(this.world.subject.leaseTtl)
        if (this.isOver && !run.isFinished) this.give({ kind: "remove", delay: 0 })
      }
    })
  }
}

const calls = {
  pause: "pauseSchedule",
  unpause: "unpauseSchedule",
  trigger: "triggerSchedule",
  remove: "unschedule"
} as const
