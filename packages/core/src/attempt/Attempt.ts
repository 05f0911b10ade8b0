import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Attempt } from "../domain/Attempt.ts"
import type { Unread } from "../domain/Command.ts"
import { InvalidGraph } from "../domain/RunErrors.ts"
import { bindingOf, type Content } from "../domain/Task.ts"
import { type EffectWouldRepeat, PolicyViolation, TaskTimeout, toTaskError } from "../domain/TaskErrors.ts"
import * as Time from "../domain/Time.ts"
import * as Value from "../values/Value.ts"
import { least } from "../machine/Narrow.ts"
import { agentJob } from "./AgentTask.ts"
import type { AnyBinding } from "../definition/Bindings.ts"
import * as Codec from "../values/Codec.ts"
import { andThen, isDone } from "./FastPath.ts"
import { moveFor } from "./Failure.ts"
import { begin, contained } from "../runtime/Handler.ts"
import type { Done, Job } from "./Work.ts"
import type { Port } from "../runtime/AttemptPort.ts"
import { reducerJob } from "./ReducerTask.ts"
import { type Session, traced } from "../runtime/Execution.ts"
import * as Sessions from "./HandlerCall.ts"
import { bindingNamed, type Workbench } from "../definition/Definition.ts"

const isTimed = ({ deadline, plan }: Attempt) => plan.timeout !== undefined || deadline !== undefined

/** Runs the job until the task's timeout or the policy's deadline, whichever is first. */
const workInTime = ({ attempt, port }: Session, job: Job, began: number) => {
  const { deadline, elapsed, plan } = attempt
  if (!isTimed(attempt)) return job.work(port.abort)
  const timeout = plan.timeout === undefined ? undefined : Time.millis(plan.timeout)
  const end = least(deadline, timeout === undefined ? undefined : began + timeout - elapsed) ?? 0
  const late = () =>
    end === deadline
      ? new PolicyViolation({ message: `The policy's deadline, ${new Date(end).toISOString()}, has passed.` })
      : new TaskTimeout({ message: `The attempt ran longer than the task's timeout of ${Time.show(timeout ?? 0)}.` })
  const work: Job["work"] = (abort) => Effect.suspend(() => job.work(abort))
  return Effect.flatMap(Clock.currentTimeMillis, (now) => port.abort.within(end - now, late, work))
}

/** Stores the output with its spawns. It gives the messages that an agent must read first, if there are any. */
const complete = (
  { attempt, port, repeat }: Session,
  binding: AnyBinding,
  done: Done
): Effect.Effect<Unread | void, InvalidGraph | EffectWouldRepeat> => {
  if (repeat) return Effect.fail(repeat)
  const output = Codec.encode(binding.output, done.output, "output")
  const { faults, tasks: spawns } = done.spawns.weigh(output.size)
  if (faults.length > 0) return new InvalidGraph({ faults })
  const move = { _tag: "Complete", output: output.text, spawns, writes: done.writes } as const
  // Only spawns, notes or an unread message can turn a completion down.
  if (spawns.length === 0 && !done.writes?.length && "reducer" in attempt.plan) return port.post(move)
  return Effect.flatMap(port.ask(move), (reply) => {
    if (reply._tag === "BadSpawns") return new InvalidGraph({ faults: reply.faults })
    return Effect.succeed(reply._tag === "Messages" ? reply : undefined)
  })
}

const nameOf = ({ plan }: Attempt) => ("agent" in plan ? `invoke_agent ${plan.agent}` : `reduce ${plan.reducer}`)

const spanOf = ({ attempt, plan, run, taskId }: Attempt) => ({
  attributes: {
    ...("agent" in plan && { "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": plan.agent }),
    "swarm.scope": run.scope,
    "swarm.run.id": run.runId,
    "swarm.task.id": taskId,
    "swarm.task.attempt": attempt
  }
})

const finish = (session: Session, binding: AnyBinding, job: Job, began: number): Effect.Effect<void, unknown> =>
  andThen(
    andThen(workInTime(session, job, began), (done) => complete(session, binding, done)),
    (unread) => (unread ? Effect.flatMap(job.hear(unread), () => finish(session, binding, job, began)) : Effect.void)
  )

const perform = (session: Session, binding: AnyBinding, input: unknown, content: Content): Effect.Effect<void> => {
  const { attempt, bench, port } = session
  const work = () =>
    andThen(isTimed(attempt) ? Clock.currentTimeMillis : Effect.succeed(0), (began) =>
      "execute" in binding
        ? finish(session, binding, reducerJob(session, binding, input), began)
        : Effect.flatMap(agentJob(session, binding, input, content), (job) => finish(session, binding, job, began))
    )
  const rest =
    bench.tracing === "off"
      ? begin(work, port.abort)
      : traced(bench, nameOf(attempt), () => spanOf(attempt), session)(Effect.suspend(work))
  if (isDone(rest)) return Effect.void
  return Effect.catchAll(contained(rest), (failure) =>
    Effect.flatMap(moveFor(session, binding, input, failure), port.post)
  )
}

/**
 * Starts one attempt now, from within a fiber, and gives what is left of it. That tells its run how it ended, and
 * nothing that user code does makes it fail.
 */
export const run = (bench: Workbench, attempt: Attempt, port: Port): Effect.Effect<void> => {
  const wanted = [attempt.content, attempt.context].filter((sequence) => sequence !== undefined)
  return andThen(port.bodies(wanted), (bodies) => {
    const bodyAt = (sequence: number | undefined) =>
      sequence === undefined ? undefined : bodies[wanted.indexOf(sequence)]
    const ready = Codec.attempt(() => {
      const binding = bindingNamed(bench, bindingOf(attempt.plan))
      if (!binding) throw new Error(`The definition has no binding named ${bindingOf(attempt.plan)}.`)
      const content = Value.decode<Content>(bodyAt(attempt.content) ?? "{}")
      const stored = bodyAt(attempt.context)
      const context = stored === undefined ? undefined : Codec.decode(bench.context, stored, "The run's context")
      const input = Codec.fromEncoded(binding.input, content.input, "input")
      return perform(Sessions.open(bench, attempt, port, context), binding, input, content)
    })
    return Either.getOrElse(ready, (error) => port.post({ _tag: "Fail", error: toTaskError(error), cleanUp: [] }))
  })
}
