import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { Signature } from "../domain/Policy.ts"
import { keyOf, type RunKey } from "../domain/Run.ts"
import { VersionMismatch } from "../domain/RunErrors.ts"
import type { RunHead } from "../ports/SwarmStore.ts"
import { quote } from "../text/Format.ts"
import { signatureOf } from "../values/Formats.ts"
import { memoize } from "../values/Memoize.ts"
import type { Definition } from "./Definition.ts"
import type { Options } from "./Options.ts"

const { Array: List, String: Text, Struct, optional } = Schema

/** What a process has of a definition. Each list of `versions` is its own, and then those that it accepts. */
export const WorkerCode = Struct({
  definition: Text,
  versions: List(Text),
  facets: List(Text),
  bindings: List(Struct({ name: Text, kind: Text, versions: List(Text) })),
  model: optional(Struct({ id: Text, isChosen: Schema.Boolean }))
})
export type WorkerCode = typeof WorkerCode.Type

type Versioned = Pick<Options, "accepts" | "version">

export const versionsOf = ({ accepts = [], version = "1" }: Versioned): Array<string> => [version, ...accepts]

const codeIn = memoize((options: Options): WorkerCode => ({
  definition: options.name,
  versions: versionsOf(options),
  facets: options.facets?.map(({ name }) => name) ?? [],
  bindings: (["agent", "reducer"] as const).flatMap((kind) =>
    Object.entries<Versioned>(options[`${kind}s`] ?? {}).map(([name, each]) => ({
      name,
      kind,
      versions: versionsOf(each)
    }))
  )
}))

export const workerCodeOf = ({ model, options }: Pick<Definition, "model" | "options">): WorkerCode => ({
  ...codeIn(options),
  model
})

type Needs = Omit<Signature, "format">

/** The first thing that a run needs and this code lacks. Bindings that the run has no use for do no harm. */
export const mismatchIn = ({ bindings, definition, facets, model, versions }: WorkerCode, needs: Needs) => {
  const need = (subject: string, stored: string, has: ReadonlyArray<string> = []) =>
    has.includes(stored) ? [] : [{ subject, stored, current: has[0] }]
  const name = need("the name of its definition", needs.definition, [definition])
  if (needs.isSchedule) return name[0]
  return [
    ...name,
    ...need("the version of its definition", needs.version, versions),
    ...(needs.facets ?? []).flatMap((stored) => (facets.includes(stored) ? [] : need("one of its facets", stored))),
    // Whoever names a model means the change, and whoever names none may not know of the run's.
    ...(needs.model === undefined || model?.isChosen ? [] : need("its model", needs.model, model && [model.id])),
    ...needs.bindings.flatMap(({ kind, name: binding, version }) => {
      const own = bindings.find((each) => each.name === binding && each.kind === kind)
      return need(`the version of the ${kind} ${quote(binding)}`, version, own?.versions)
    })
  ][0]
}

/** Why this code can't drive a run with that signature, if it can't. */
export const mismatchOf = (definition: Pick<Definition, "model" | "options">, key: RunKey, needs: Needs) => {
  const mismatch = mismatchIn(workerCodeOf(definition), needs)
  return mismatch && new VersionMismatch({ ...keyOf(key), ...mismatch })
}

/** Whether a stored run is this definition's, with its facets, and in versions that it has or accepts. */
export const fits = (definition: Pick<Definition, "model" | "options">, head: RunKey & Pick<RunHead, "signature">) =>
  Either.match(signatureOf(head), { onLeft: () => false, onRight: (read) => !mismatchOf(definition, head, read) })

/** The same, for code that can get the run whatever model it needs. */
export const canDrive = ({ options }: Pick<Definition, "options">, head: RunHead): boolean =>
  fits({ options, model: { id: "", isChosen: true } }, head)
