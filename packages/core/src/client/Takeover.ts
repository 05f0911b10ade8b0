import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { codeOf } from "../attempt/TaskRunner.ts"
import { rulesOf } from "../definition/Rules.ts"
import { fits } from "../definition/Versions.ts"
import { InvalidInput } from "../domain/RunErrors.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { type Job, newLease } from "../scheduler/Job.ts"
import { ensureOpen, Owner } from "../scheduler/Owner.ts"
import { Scheduler } from "../scheduler/Scheduler.ts"
import { isAtRest } from "../services/Heads.ts"
import { Leases } from "../services/Leases.ts"
import { quote } from "../text/Format.ts"
import { signatureOf } from "../values/Formats.ts"
import { validated } from "../values/Validation.ts"
import { until } from "./Waiting.ts"

/** The layer's definition, if it can start work. */
export const drivingDefinition = Effect.flatMap(Owner, ({ definition, isClientOnly, runner }) => {
  if (definition && runner) return Effect.succeed(definition)
  if (isClientOnly) {
    const message = "This swarm is only a client, and drives no run. Use enqueue, and have a worker drive the run."
    return new InvalidInput({ message })
  }
  const { group = "", name = "" } = (definition && codeOf(definition).bindings.find((binding) => binding.group)) ?? {}
  return new InvalidInput({
    message: `The binding ${quote(name)} is to run on ${quote(group)}, and its definition has no TaskRunner. Provide Cluster.layer to the definition's layer, or TaskRunner.layerLocal to run it in this process.`
  })
})

/** How this layer would take the run: to drive it if it can, and otherwise only to apply requests. */
export const modeFor = (head: RunHead) =>
  Effect.map(Owner, ({ definition, runner }): "drive" | "apply" =>
    definition && runner && fits(definition, head) ? "drive" : "apply"
  )

/** Whether this layer has all of the run's facets. If the signature can't be read, taking the lease will say why. */
export const canWrite = (head: RunHead) =>
  Effect.map(Owner, ({ facets }) =>
    (Either.getOrUndefined(signatureOf(head))?.facets ?? []).every((name) =>
      facets.some((facet) => facet.name === name)
    )
  )

interface Takeover extends Pick<Job, "mode" | "request" | "isQueued" | "state"> {
  /** Has the tasks that wait for a limit look again, as today's code may have another. */
  readonly rechecks?: boolean
}

/** A new driver's first command, with the rules of today's definition if it is to start work. */
export const resumption = Effect.fnUntraced(function* (
  { definition: name, scope, uid }: RunHead,
  { mode, rechecks }: Takeover
) {
  const definition = mode === "apply" ? undefined : yield* drivingDefinition
  const rules = definition && (yield* validated(() => rulesOf(definition.options, scope)))
  const owner = yield* Owner
  const foreign = owner.isClientOnly || owner.definition?.name !== name || undefined
  const commands: Job["commands"] = [
    { _tag: "Resume", rules, version: definition?.version, foreign, uid: rechecks ? undefined : uid }
  ]
  return commands
})

/** Until its queue admits a run, a driver only applies its requests. */
export const inTurn = (head: RunHead, mode: Job["mode"]) => (head.awaitsTurn ? "apply" : mode)

/** Takes the lease and starts a driver. Interrupting the caller can't leave the one without the other. */
export const takeOver = Effect.fnUntraced(function* (seen: RunHead, takeover: Takeover) {
  yield* ensureOpen(seen)
  yield* signatureOf(seen)
  const commands = yield* resumption(seen, takeover)
  const terms = yield* newLease
  const head = yield* (yield* Leases).acquire(seen, terms.lease)
  return yield* (yield* Scheduler).start({
    ...takeover,
    ...terms,
    mode: inTurn(head, takeover.mode),
    run: head,
    head,
    commands
  })
}, Effect.uninterruptible)

/** Waits until the run `isOver`, or until it is left without a driver, and then gives the one that it starts. */
export const standBy = (run: RunHead, mode: Job["mode"], isOver = isAtRest) => {
  const notYet = () => Effect.succeed(undefined)
  const look = Effect.fnUntraced(
    function* (head: RunHead) {
      if (isOver(head)) return { driver: undefined }
      if (head.lease !== null || inTurn(head, mode) !== mode || !(yield* canWrite(head))) return undefined
      return { driver: yield* takeOver(head, { mode }) }
    },
    Effect.catchTags({ LeaseHeld: notYet, RunFinished: notYet })
  )
  return Effect.map(until(run, look), ({ driver }) => driver)
}
