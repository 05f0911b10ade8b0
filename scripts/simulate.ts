import { fork } from "node:child_process"
import { availableParallelism } from "node:os"
import { parseArgs } from "node:util"
import * as Effect from "effect/Effect"
import { type Mutant, mutants } from "./simulate/mutants.ts"

const usage = "Usage: npm run simulate -- [--runs N] [--seed S] [--mutants]"
const leastRunsPerWorker = 250

/** It is empty if every seed passed. */
interface JobResult {
  readonly message?: string
  readonly seed?: number
  readonly rules?: ReadonlyArray<string>
}

const inWorker = (job: {
  readonly seed: number
  readonly runs: number
  readonly mutant?: Mutant
  readonly shrink?: boolean
}) =>
  Effect.async<JobResult>((resume) => {
    const worker = fork(new URL("simulate/worker.js", import.meta.url), [JSON.stringify(job)], {
      execArgv: ["--conditions=effect-swarm-source"]
    })
    worker.on("message", (result: JobResult) => resume(Effect.succeed(result)))
    worker.on("close", () => resume(Effect.succeed({ message: "The simulator stopped with the error above." })))
    return Effect.sync(() => worker.kill())
  })

const explore = (seed: number, runs: number) =>
  Effect.gen(function* () {
    const share = Math.max(leastRunsPerWorker, Math.ceil(runs / availableParallelism()))
    const jobs = Array.from({ length: Math.ceil(runs / share) }, (_, index) => ({
      seed: seed + index * share,
      runs: Math.min(share, runs - index * share)
    }))
    const check = ({ message, seed: failed }: JobResult) => {
      const again = failed === undefined ? "" : `\nAgain: npm run simulate -- --seed ${failed} --runs 1`
      return message === undefined ? Effect.void : Effect.fail(message + again)
    }
    yield* Effect.forEach(jobs, (job) => Effect.flatMap(inWorker(job), check), { concurrency: "unbounded" })
    console.log(`${runs} run(s) from seed ${seed} passed in ${process.uptime().toFixed(1)} s.`)
  })

const hunt = (seed: number, runs: number) =>
  Effect.gen(function* () {
    const isCaught = (mutant: Mutant) =>
      Effect.map(inWorker({ seed, runs, mutant, shrink: false }), (result) => {
        const caught = result.rules?.includes(mutant.rule)
        const how = caught ? `[${mutant.rule}] at seed ${result.seed}` : (result.message ?? "every seed passed")
        console.log(`${caught ? "Caught" : "NOT CAUGHT"}: ${mutant.name}: ${how}`)
        return caught
      })
    const caught = yield* Effect.forEach(mutants, isCaught, { concurrency: availableParallelism() })
    if (!caught.every(Boolean)) yield* Effect.fail("A mutant survived, or its patch no longer applies.")
  })

const main = Effect.gen(function* () {
  const options = { runs: { type: "string" }, seed: { type: "string" }, mutants: { type: "boolean" } } as const
  const { values } = yield* Effect.try({ try: () => parseArgs({ options }), catch: (error) => `${error}\n${usage}` })
  const [seed, runs] = [Number(values.seed ?? 1), Number(values.runs ?? 1000)]
  if (!Number.isInteger(seed) || !Number.isInteger(runs) || seed < 0 || runs < 1)
    return yield* Effect.fail(`--runs takes a whole number from 1, and --seed one from 0.\n${usage}`)
  yield* (values.mutants ? hunt : explore)(seed, runs)
})

await Effect.runPromise(
  Effect.catchAll(main, (message) =>
    Effect.sync(() => {
      console.error(message)
      process.exitCode = 1
    })
  )
)
