import { localLayers } from "@effect-swarm/core/internal"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as DefaultServices from "effect/DefaultServices"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberRef from "effect/FiberRef"
import * as LogLevel from "effect/LogLevel"
import * as Random from "effect/Random"
import * as Runtime from "effect/Runtime"
import * as Supervisor from "effect/Supervisor"

type Job = () => void

interface Timer {
  readonly at: number
  readonly job: Job
}

/** A second before an hour, a day and a month end, so that budget windows roll over. */
export const epoch = Date.UTC(2030, 0, 1) - 1000
const maxJobsAtOneTime = 200_000

const clockOf = (millis: () => number, sleep: Clock.Clock["sleep"]): Clock.Clock => {
  const nanos = () => BigInt(Math.floor(millis())) * 1_000_000n
  return {
    [Clock.ClockTypeId]: Clock.ClockTypeId,
    unsafeCurrentTimeMillis: millis,
    currentTimeMillis: Effect.sync(millis),
    unsafeCurrentTimeNanos: nanos,
    currentTimeNanos: Effect.sync(nanos),
    sleep
  }
}

/** A simulated process. Its fibers run only when the kernel lets them, and once it is killed, not even their finalizers do. */
export class Process {
  readonly id: number
  readonly bornAt: number
  /** How far its clock is ahead of the store's. */
  readonly skew: number
  /** When each of its stalls began, and when it died. */
  readonly stops: Array<number> = []
  dead = false
  /** What became ready during a stall, or since it died. It is undefined while the process runs. */
  held: Array<Job> | undefined
  /** Set while a fiber must not be made to yield. */
  atomic = false
  timers = 0
  listeners = 0
  /** For each promise of a handler that is pending, whether it is waiting for the engine. */
  readonly promises = new Set<() => boolean>()
  private readonly supervisor = Supervisor.unsafeTrack()
  private readonly runtime: Runtime.Runtime<never>

  constructor(kernel: Kernel, id: number, seed: number, skew: number) {
    this.id = id
    this.bornAt = kernel.now
    this.skew = skew
    const clock = clockOf(
      () => kernel.now + skew,
      (duration) =>
        Effect.async((resume) => {
          this.timers++
          const cancel = kernel.after(Duration.toMillis(duration), () => {
            this.timers--
            resume(Effect.void)
          })
          return Effect.sync(() => cancel() && this.timers--)
        })
    )
    const services = DefaultServices.liveServices.pipe(
      Context.add(Clock.Clock, clock),
      Context.add(Random.Random, Random.make(`${seed}/${id}`))
    )
    this.runtime = Runtime.defaultRuntime.pipe(
      Runtime.setFiberRef(DefaultServices.currentServices, services),
      Runtime.setFiberRef(FiberRef.currentSupervisor, this.supervisor),
      Runtime.setFiberRef(localLayers, new Set()),
      Runtime.setFiberRef(FiberRef.currentMinimumLogLevel, LogLevel.None),
      Runtime.setFiberRef(FiberRef.currentScheduler, {
        scheduleTask: (job) => kernel.enqueue(this, job),
        shouldYield: (fiber) => !this.atomic && fiber.currentOpCount > 2048 && 0
      })
    )
  }

  fork<A, E>(effect: Effect.Effect<A, E>): Fiber.RuntimeFiber<A, E> {
    return Runtime.runFork(this.runtime, effect, { immediate: false })
  }

  get fibers(): ReadonlyArray<Fiber.RuntimeFiber<unknown, unknown>> {
    return Effect.runSync(this.supervisor.value)
  }
}

/**
 * Runs the fibers of many processes in one order, on one virtual clock that jumps to the next timer when none can run.
 * Effect's `TestClock` waits on real timers at each jump, and can't hold back one process.
 */
export class Kernel {
  now = epoch
  /** That of the stores, which never sleep. */
  readonly clock = clockOf(
    () => this.now,
    () => Effect.never
  )
  readonly processes: Array<Process> = []
  /** The process whose fiber ran last. */
  current: Process | undefined
  private readonly seed: number
  private ready: Array<readonly [Process, Job]> = []
  /** Latest first. */
  private readonly timers: Array<Timer> = []
  private wake: Job | undefined
  /** The time that was skipped, which counts for no limit. */
  private skipped = 0

  constructor(seed: number) {
    this.seed = seed
  }

  spawn(skew = 0): Process {
    const process = new Process(this, this.processes.length, this.seed, skew)
    this.processes.push(process)
    return process
  }

  enqueue(process: Process, job: Job): void {
    this.ready.push([process, job])
    this.wake?.()
  }

  /** Gives a function that cancels the timer, and says whether it was still set. */
  after(delay: number, job: Job): () => boolean {
    const timer = { at: this.now + delay, job }
    this.timers.splice(this.timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer)
    return () => {
      const index = this.timers.lastIndexOf(timer)
      if (index >= 0) this.timers.splice(index, 1)
      return index >= 0
    }
  }

  /** It begins once the process is idle, as no lease could protect the instant between a check and the work after it. */
  stall(process: Process, duration: number): void {
    this.after(0, () => {
      if (process.held) return
      process.held = []
      process.stops.push(this.now)
      this.after(duration, () => {
        if (!process.dead) this.resume(process)
      })
    })
  }

  /** Lets time pass while no process runs, from when they are all idle. */
  skip(duration: number): void {
    this.after(0, () => {
      this.now += duration
      this.skipped += duration
    })
  }

  private resume(process: Process) {
    for (const job of process.held ?? []) this.enqueue(process, job)
    process.held = undefined
  }

  /** Ends every fiber, those of dead processes too, as one that is left in `Effect.never` keeps Node from exiting. */
  async reap(limit: number): Promise<void> {
    for (const process of this.processes) {
      process.dead = false
      this.resume(process)
      for (const fiber of process.fibers) fiber.unsafeInterruptAsFork(fiber.id())
    }
    await this.run(() => this.processes.every(({ fibers }) => fibers.length === 0), limit)
  }

  private async drain(): Promise<number> {
    let count = 0
    while (this.ready.length > 0 && count < maxJobsAtOneTime) {
      const jobs = this.ready
      this.ready = []
      count += jobs.length
      for (const [process, job] of jobs) {
        if (process.dead) process.held ??= []
        if (process.held?.push(job)) continue
        this.current = process
        job()
      }
      // As under Effect's own scheduler, promises get one turn of the microtask queue between two rounds.
      await Promise.resolve()
    }
    return count
  }

  /** Lets promises settle. While a handler's is pending it may do real I/O, so time passes no faster than real time. */
  private breathe(gap: number): Promise<void> {
    const pending = this.processes.some(
      ({ dead, promises }) => !dead && [...promises].some((isWaiting) => !isWaiting())
    )
    if (this.ready.length > 0) return Promise.resolve()
    return new Promise<void>((resolve) => {
      const timeout = pending ? setTimeout(resolve, Math.min(gap, 1000)) : void setImmediate(resolve)
      this.wake = () => {
        clearTimeout(timeout)
        resolve()
      }
    }).then(() => (this.wake = undefined))
  }

  /** Runs until `isDone`, for at most `limit` virtual milliseconds. It gives false if fibers spin while no time passes. */
  async run(isDone: () => boolean, limit: number): Promise<boolean> {
    const start = this.now - this.skipped
    for (let jobs = await this.drain(); jobs < maxJobsAtOneTime; jobs += await this.drain()) {
      if (isDone()) return true
      const end = start + this.skipped + limit
      await this.breathe(Math.min(this.timers.at(-1)?.at ?? end, end) - this.now)
      if (this.ready.length > 0) continue
      const next = this.timers.at(-1)
      if (!next || next.at > end) return true
      if (next.at > this.now) jobs = 0
      this.now = Math.max(this.now, next.at)
      this.timers.pop()
      next.job()
    }
    return false
  }
}
