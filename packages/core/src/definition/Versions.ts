import { quote } from "../domain/Limits.ts"
import type { Signature } from "../domain/Policy.ts"
import { keyOf, type RunKey } from "../domain/Run.ts"
import { InvalidInput, VersionMismatch } from "../domain/RunErrors.ts"

import type { Workbench } from "./Definition.ts"
import type { Tenure } from "../scheduler/Tenure.ts"

/** Why this code can't drive a run with that signature, if it can't. Bindings that the run never knew do no harm. */
export const mismatchOf = (
  bench: Workbench,
  key: RunKey,
  signature: Pick<Signature, "definition" | "version" | "bindings" | "facets" | "model">
) => {
  const pairs = [
    { subject: "the name of its definition", stored: signature.definition, current: bench.name },
    { subject: "the version of its definition", stored: signature.version, current: bench.version },
    ...(signature.facets ?? []).map((stored) => ({
      subject: "one of its facets",
      stored,
      current: bench.facets.find(({ name }) => name === stored)?.name
    })),
    // Whoever names a model means the change, and whoever names none may not know of the run's.
    ...(signature.model === undefined || bench.model?.isChosen
      ? []
      : [{ subject: "its model", stored: signature.model, current: bench.model?.id }]),
    ...signature.bindings.map(({ kind, name, version }) => {
      const binding = (kind === "agent" ? bench.agents : bench.reducers).get(name)
      return {
        subject: `the version of the ${kind} ${quote(name)}`,
        stored: version,
        current: binding && (binding.version ?? "1")
      }
    })
  ]
  const pair = pairs.find(({ current, stored }) => current !== stored)
  return pair && new VersionMismatch({ ...keyOf(key), ...pair })
}

/** What only the fold shows to be missing: a binding that a later definition added, or the store of shared budgets. */
export const lackOf = ({ bench, budgetStore, run: key, state: { control, tasks } }: Tenure) => {
  if (!bench) return undefined
  if (!budgetStore && control.rules.admission.length > 0) {
    return new InvalidInput({
      message: "The run uses shared budgets, and there is no BudgetStore. Provide the one that it is charged to."
    })
  }
  return mismatchOf(bench, key, {
    ...control,
    bindings: control.rules.bindings.filter(({ name }) => tasks.liveByBinding.has(name))
  })
}
