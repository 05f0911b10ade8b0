import assert from "node:assert/strict"
import { fork } from "node:child_process"
import { once } from "node:events"
import { setTimeout } from "node:timers/promises"

/** One sample's figures, by name. */
export type Figures = Record<string, number>

export const times = <A>(length: number, make: (index: number) => A): Array<A> =>
  Array.from({ length }, (_, index) => make(index))

/** Milliseconds on a clock that all processes of the machine share. */
export const now = (): number => Number(process.hrtime.bigint()) / 1e6

export const timed = async (work: () => Promise<unknown>): Promise<number> => {
  const start = performance.now()
  await work()
  return performance.now() - start
}

export const sum = (values: ReadonlyArray<number>): number => values.reduce((total, value) => total + value, 0)

export const median = (values: ReadonlyArray<number>): number => {
  const sorted = values.toSorted((a, b) => a - b)
  return ((sorted[(sorted.length - 1) >> 1] ?? NaN) + (sorted[sorted.length >> 1] ?? NaN)) / 2
}

/** Does a job `count` times, `atOnce` at a time, and gives the results in the order of their starts. */
export const inLanes = async <A>(
  count: number,
  atOnce: number,
  job: (index: number) => Promise<A>
): Promise<Array<A>> => {
  const started: Array<Promise<A>> = []
  const lane = async () => {
    while (started.length < count) {
      started.push(job(started.length))
      await started.at(-1)
    }
  }
  await Promise.all(times(atOnce, lane))
  return Promise.all(started)
}

/** Looks every `pause` milliseconds, and fails with `problem` after five minutes. */
export const until = async (isSo: () => boolean | Promise<boolean>, problem: string, pause = 50): Promise<void> => {
  const giveUpAt = now() + 300_000
  while (!(await isSo())) {
    assert(now() < giveUpAt, problem)
    await setTimeout(pause)
  }
}

/** A workload's size, which `--small` cuts to a twentieth. */
export const sized = (full: number): number => (process.env.BENCH_SMALL ? Math.ceil(full / 20) : full)

/** The CPU time that this process has used so far, on all its threads. */
export const cpuMillis = (): number => {
  const { system, user } = process.cpuUsage()
  return (system + user) / 1000
}

export const peakMegabytes = (): number => (process.resourceUsage().maxRSS * 1024) / 1e6

/** Aborting it ends the processes that `isolated` started. */
export const interruption = new AbortController()

/** Calls a module's export in a fresh process. The arguments and the result travel as JSON. */
export const isolated = async <A = Figures>(
  module: string,
  name: string,
  ...args: ReadonlyArray<unknown>
): Promise<A> => {
  const loader = module.endsWith(".ts") ? ["--import", import.meta.resolve("tsx")] : []
  const child = fork(new URL("child.js", import.meta.url), [module, name, JSON.stringify(args)], {
    execArgv: [...process.execArgv, "--expose-gc", ...loader],
    stdio: ["ignore", 2, 2, "ipc"],
    signal: interruption.signal
  })
  let reply: { result: A } | undefined
  child.on("message", (message: { result: A }) => (reply = message))
  const [code, signal] = await once(child, "close")
  if (!reply) throw new Error(`A sample of ${module} failed, with ${signal ?? `exit code ${code}`}.`)
  return reply.result
}
