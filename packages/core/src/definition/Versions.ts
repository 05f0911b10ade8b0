import * as Either from "effect/Either"
import type { Signature } from "../domain/Policy.ts"
import { keyOf, type RunKey } from "../domain/Run.ts"
import { VersionMismatch } from "../domain/RunErrors.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { quote } from "../text/Format.ts"
import { signatureOf } from "../values/Formats.ts"
import type { Definition } from "./Definition.ts"

/** Why this code can't drive a run with that signature, if it can't. Bindings that the run never knew do no harm. */
export const mismatchOf = (
  { model, options }: Pick<Definition, "model" | "options">,
  key: RunKey,
  signature: Pick<Signature, "definition" | "version" | "bindings" | "facets" | "model">
) => {
  const pairs = [
    { subject: "the name of its definition", stored: signature.definition, current: options.name },
    { subject: "the version of its definition", stored: signature.version, current: options.version ?? "1" },
    ...(signature.facets ?? []).map((stored) => ({
      subject: "one of its facets",
      stored,
      current: options.facets?.find(({ name }) => name === stored)?.name
    })),
    // Whoever names a model means the change, and whoever names none may not know of the run's.
    ...(signature.model === undefined || model?.isChosen
      ? []
      : [{ subject: "its model", stored: signature.model, current: model?.id }]),
    ...signature.bindings.map(({ kind, name, version }) => {
      const bindings = (kind === "agent" ? options.agents : options.reducers) ?? {}
      return {
        subject: `the version of the ${kind} ${quote(name)}`,
        stored: version,
        current: Object.hasOwn(bindings, name) ? (bindings[name]?.version ?? "1") : undefined
      }
    })
  ]
  const pair = pairs.find(({ current, stored }) => current !== stored)
  return pair && new VersionMismatch({ ...keyOf(key), ...pair })
}

/** Whether a stored run is this definition's, with the versions and facets that it was started with. */
export const fits = (definition: Pick<Definition, "model" | "options">, head: RunKey & Pick<RunHead, "signature">) =>
  Either.match(signatureOf(head), { onLeft: () => false, onRight: (read) => !mismatchOf(definition, head, read) })

/** The same, for code that can get the run whatever model it needs. */
export const canDrive = ({ options }: Pick<Definition, "options">, head: RunHead): boolean =>
  fits({ options, model: { id: "", isChosen: true } }, head)
