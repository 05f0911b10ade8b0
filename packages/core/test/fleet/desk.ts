import { Agent, type Model, Reducer, Swarm, Tool } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { existsSync } from "node:fs"
import { join } from "node:path"
import * as Ledger from "../../../../chaos/Ledger.ts"

/** No lease runs out and no grace ends within a test, however busy the machine is. */
export const timing = { leaseTtl: "2 minutes", drainGrace: "2 minutes", pollInterval: 100 } as const

export const ledgerIn = (folder: string) => Ledger.open(join(folder, "ledger.jsonl"))

export const until = (condition: () => boolean) =>
  Effect.repeat(Effect.sync(condition), { until: Boolean, schedule: Schedule.spaced(20) })

/** Work is held back by a run's gate, a file that the test creates. Each step is noted as `WORKER WHAT`. */
export const define = (folder: string, worker: string) => {
  const ledger = ledgerIn(folder)
  const isOpen = (runId: string) => existsSync(join(folder, runId))
  const note = (what: string, { attempt, runId, taskId }: Ledger.Attempt) =>
    Effect.sync(() =>
      ledger.append({ kind: "effect", runId, taskId, attempt, action: `${worker} ${what}`, safe: false })
    )
  const hold = (_, context) =>
    Effect.all([note("began", context), until(() => isOpen(context.runId)), note("ended", context)]).pipe(
      Effect.as("held")
    )
  const work = (_, context) => Effect.as(Effect.zipRight(note("worked", context), Effect.sleep(100)), "worked")

  /** The prompt is `RUN TOOL`. Most tools are called once, `work` until the gate opens, and `none` waits for the gate. */
  const model: Model.Model = {
    id: "scripted",
    provider: "scripted",
    maxOutputTokens: 100,
    price: () => Effect.succeed({ input: 0, output: 100 }),
    generate: ({ messages }) =>
      Effect.gen(function* () {
        const texts = messages.flatMap((message) => (message.role === "user" ? [message.content[0].text] : []))
        const [runId, name] = texts[0].split(" ")
        yield* note("asked", { runId, taskId: "model", attempt: 0 })
        if (name === "none") yield* until(() => isOpen(runId))
        const calls = name === "work" ? !isOpen(runId) : messages.length === 1
        const part = calls
          ? { type: "tool-call", id: name, name, arguments: "{}" }
          : { type: "text", text: texts.at(-1) }
        return { content: [part], finish: "stop", usage: { inputTokens: 10, outputTokens: 100 } }
      })
  }

  const tools = {
    hold: Tool.make({ description: "Waits for the gate.", execute: hold }),
    work: Tool.make({ description: "Works briefly.", execute: work }),
    refund: Tool.make({ description: "Refunds.", needsApproval: true, execute: work }),
    none: Tool.make({ description: "Does nothing.", execute: () => null })
  }

  return Swarm.define({
    name: "desk",
    ...timing,
    concurrency: 25,
    dynamic: {},
    agents: { clerk: Agent.make({ model, tools, maxSteps: 10_000 }) },
    reducers: {
      hold: Reducer.make({ execute: hold }),
      work: Reducer.make({ execute: work }),
      chain: Reducer.make({
        execute: (results, context) => {
          if (!isOpen(context.runId))
            context.spawn([{ id: `${+context.taskId + 1}`, reducer: "chain", continuation: true }])
          return work(results, context)
        }
      })
    }
  })
}
