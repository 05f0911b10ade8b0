import assert from "node:assert/strict"
import { setTimeout } from "node:timers/promises"
import { type Figures, inLanes, sized, timed, times } from "./harness.ts"
import type { StoreName } from "./stores.ts"

export const concurrency = 64

export const output = { ok: true }

/** What every task of every engine does. */
export type Work = (sleep?: number) => Promise<typeof output>

/** Runs a prepared graph once, and gives its last task's output. */
export type Run = () => Promise<unknown>

/** Each shape is prepared before the clock starts. */
export interface Engine {
  /** Set where the engine is faster per task with a narrower fan. */
  readonly fanWidth?: number
  /** One task, then `width` independent ones, then a join that reads their outputs. */
  readonly fan: (width: number) => Run
  readonly chain: (length: number) => Run
  /** Independent chains, whose tasks sleep for these milliseconds. */
  readonly sleepers: (chains: ReadonlyArray<ReadonlyArray<number>>) => Run
  /** Does what must come after the shapes and before the clock. */
  readonly launch?: () => Promise<unknown>
  /** It may tell what the engine wrote. */
  readonly close: () => Promise<{ readonly commits: number; readonly bytes: number | undefined } | void>
}

export type OpenEngine = (work: Work, store: StoreName, address: string) => Promise<Engine>

interface Load {
  readonly run: Run
  /** In each run. */
  readonly tasks: number
  readonly runs?: number
  readonly atOnce?: number
}

const fanOf = (engine: Engine, width: number): Load => ({ run: engine.fan(width), tasks: width + 2 })

const loads = {
  fan: (engine) => fanOf(engine, sized(engine.fanWidth ?? 10_000)),
  chain: (engine) => ({ run: engine.chain(sized(1000)), tasks: sized(1000) }),
  many: (engine) => ({ ...fanOf(engine, 3), runs: sized(200), atOnce: 50 }),
  straggler: (engine) => ({
    run: engine.sleepers(times(2, (phase) => times(10, (n) => (n % 2 === phase ? 100 : 10)))),
    tasks: 20
  })
} satisfies Record<string, (engine: Engine) => Load>

export type Shape = keyof typeof loads

export const shapes: ReadonlyArray<Shape> = ["fan", "chain", "many", "straggler"]

const idealStraggler = 550

/** One sample. The figure named after the shape is in tasks a second, or for `straggler` a multiple of the ideal time. */
export const sample = async (module: string, shape: Shape, store: StoreName, address: string): Promise<Figures> => {
  const { open }: { open: OpenEngine } = await import(module)
  let executed = 0
  const work: Work = async (sleep) => {
    executed++
    return sleep ? setTimeout(sleep, output) : output
  }
  const engine = await open(work, store, address)
  const { atOnce = 1, run, runs = 1, tasks }: Load = loads[shape](engine)
  await engine.launch?.()
  const millis = await timed(() => inLanes(runs, atOnce, async () => assert.deepEqual(await run(), output)))
  const written = await engine.close()
  assert.equal(executed, runs * tasks)
  return {
    [shape]: shape === "straggler" ? millis / idealStraggler : (executed / millis) * 1000,
    ...(shape === "fan" && written?.bytes !== undefined && { fanBytes: written.bytes / tasks }),
    ...(shape === "chain" && written && { chainCommits: written.commits })
  }
}
