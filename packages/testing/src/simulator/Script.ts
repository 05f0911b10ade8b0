// The steps and waits of a generated handler, as data, and how an Effect or an async function carries them out.
import type { Agent, ChildDefinition, Durable, Reducer, StepContext, Swarm } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import type { Violation } from "./checks/Evidence.ts"
import { toil } from "./Limiter.ts"
import type { Rank, Task } from "./Scenario.ts"

interface Step {
  readonly kind: "step"
  readonly takes: number
  readonly idempotent?: boolean | undefined
  /** How many tries fail, counting the task's earlier attempts as tries. */
  readonly fails?: number | undefined
  readonly retry?: { readonly attempts: number; readonly delay: number } | undefined
  readonly timeout?: number | undefined
  readonly callsModel?: boolean | undefined
}

type Single =
  | Step
  | { readonly kind: "sleep"; readonly millis: number }
  | { readonly kind: "receive"; readonly topic: string; readonly timeout?: number | undefined }
  | ({ readonly kind: "child"; readonly tasks: ReadonlyArray<Task>; readonly budget?: Swarm.Budget | undefined } & Rank)
  | { readonly kind: "agent" }

interface Branching {
  readonly kind: "race" | "all"
  readonly branches: ReadonlyArray<Script>
  /** In an Effect, `Effect.timeout` is one more runner in the race. */
  readonly timeout?: number | undefined
}

export type Line = (Single | Branching) & {
  /** What the handler does if the line fails. Without it, the handler fails too. */
  readonly orElse?: Script | undefined
  /** Only the first pass to come by has the line, as if a deploy had then removed it. */
  readonly isRemoved?: boolean | undefined
}

export type Script = ReadonlyArray<Line>

type Context = Durable & Pick<Reducer.Context, "attempt" | "generate" | "idempotencyKey" | "runAgent" | "taskId">

type Call = Effect.Effect<unknown, unknown> & PromiseLike<unknown>

/** Carries out the scripts of one simulation. Each line is named by its place in its script. */
export class Interpreter {
  readonly violations: Array<Violation> = []
  /** By the idempotency key of the step that followed each race. */
  private readonly winners = new Map<string, number>()
  private readonly removed = new Set<string>()
  /** Makes each result differ from any other. */
  private results = 0
  private readonly child: () => ChildDefinition
  private readonly agent: Agent.Any

  constructor(child: () => ChildDefinition, agent: Agent.Any) {
    this.child = child
    this.agent = agent
  }

  private step(
    { callsModel, fails = 0, idempotent, retry, takes, timeout }: Step,
    name: string,
    context: Context
  ): Call {
    const run = ({ attempt }: StepContext) => {
      const result = `Result ${++this.results}.`
      const end = attempt + context.attempt - 1 <= fails ? Effect.fail(new Error(result)) : Effect.succeed(result)
      if (callsModel) return Effect.zipRight(context.generate({ prompt: `${context.taskId} ${name}` }), end)
      return takes > 0 ? Effect.zipRight(toil(context, takes), end) : end
    }
    return context.step(name, run, { idempotent, retry, timeout })
  }

  private call(line: Single, name: string, context: Context): Call {
    switch (line.kind) {
      case "step":
        return this.step(line, name, context)
      case "sleep":
        return context.sleep(name, line.millis)
      case "receive":
        return context.receive(name, { topic: line.topic, timeout: line.timeout })
      case "child": {
        const { budget, priority, queue, tasks } = line
        return context.runChild(name, this.child(), { tasks, budget, priority, queue })
      }
      case "agent":
        return context.runAgent(this.agent, { key: name, prompt: `${context.taskId} ${name}` }) as Call
    }
  }

  private judge(winner: number, earlier: unknown, name: string, { taskId }: Context) {
    const message = `Branch ${winner} won the race ${name} of ${taskId}, and branch ${earlier} had won it before.`
    if (winner !== earlier) this.violations.push({ rule: "steps", message })
  }

  /** A step that acts on a race, and gives the winner that it saw. */
  private crown(winner: number, name: string, context: Context): Call {
    const run = ({ idempotencyKey }: StepContext) => {
      this.judge(winner, this.winners.get(idempotencyKey) ?? winner, name, context)
      this.winners.set(idempotencyKey, winner)
      return winner
    }
    return context.step(`${name} winner`, run, { idempotent: true })
  }

  /** The lines that this pass has, with their names. */
  private *linesOf(script: Script, prefix: string, { idempotencyKey }: Context) {
    for (const [index, line] of script.entries()) {
      const name = prefix + String.fromCodePoint(97 + index)
      if (this.removed.has(idempotencyKey + name)) continue
      if (line.isRemoved) this.removed.add(idempotencyKey + name)
      yield { ...line, name }
    }
  }

  private lineAsEffect(line: Line, name: string, context: Context): Effect.Effect<unknown, unknown> {
    if (!("branches" in line)) return Effect.suspend(() => this.call(line, name, context))
    const branches = line.branches.map((each, index) =>
      Effect.as(this.asEffect(each, context, `${name}${index}`), index)
    )
    if (line.kind === "all") return Effect.all(branches, { concurrency: "unbounded" })
    const race = branches.reduce((a, b) => Effect.raceFirst(a, b))
    const { timeout: duration } = line
    return Effect.flatMap(
      duration === undefined
        ? race
        : Effect.timeoutTo(race, { duration, onSuccess: identity, onTimeout: () => branches.length }),
      (winner) => Effect.map(this.crown(winner, name, context), (earlier) => this.judge(winner, earlier, name, context))
    )
  }

  asEffect(script: Script, context: Context, prefix = ""): Effect.Effect<void, unknown> {
    const lines = Effect.forEach(this.linesOf(script, prefix, context), ({ name, orElse, ...line }) => {
      const done = this.lineAsEffect(line, name, context)
      return orElse ? Effect.catchAll(done, () => this.asEffect(orElse, context, `${name}!`)) : done
    })
    return Effect.asVoid(lines)
  }

  private async lineAsPromise(line: Line, name: string, context: Context): Promise<unknown> {
    if (!("branches" in line)) return this.call(line, name, context)
    const branches = line.branches.map((each, index) =>
      this.asPromise(each, context, `${name}${index}`).then(() => index)
    )
    if (line.kind === "all") return Promise.all(branches)
    const winner = await Promise.race(branches)
    return this.judge(winner, await this.crown(winner, name, context), name, context)
  }

  async asPromise(script: Script, context: Context, prefix = ""): Promise<void> {
    for (const { name, orElse, ...line } of this.linesOf(script, prefix, context)) {
      const done = this.lineAsPromise(line, name, context)
      await (orElse ? done.catch(() => this.asPromise(orElse, context, `${name}!`)) : done)
    }
  }
}
