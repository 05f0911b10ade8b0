// Reading a snapshot's outputs with their bindings' types.
import type { Result } from "../domain/Snapshot.ts"

type Work<Name> = { readonly agent: Name } | { readonly reducer: Name }

/** It has no `result`, whose type a handler that reads a snapshot may itself be part of. */
interface AnyEntry {
  readonly task: { readonly id: string } & Work<string>
}

interface AnySnapshot {
  readonly tasks: ReadonlyArray<AnyEntry>
}

type NameIn<T> = T extends { readonly agent: infer Name extends string }
  ? Name
  : T extends { readonly reducer: infer Name extends string }
    ? Name
    : never

/** The type of each binding's output in a snapshot, by its name. */
type Outputs<S extends AnySnapshot> = {
  [Entry in S["tasks"][number] as NameIn<Entry["task"]>]: Entry extends {
    readonly result?: { readonly output: infer Output }
  }
    ? Output
    : never
}

type NamesIn<S extends AnySnapshot> = S extends unknown ? NameIn<S["tasks"][number]["task"]> : never

type OutputIn<S extends AnySnapshot, Name> = Name extends keyof Outputs<S> ? Outputs<S>[Name] : never

const nameOf = (task: { readonly agent?: string; readonly reducer?: string }) => task.agent ?? task.reducer

const entriesOf = ({ tasks }: AnySnapshot): ReadonlyArray<AnyEntry & { readonly result?: Result<any> }> => tasks

/** The outputs of one binding's completed tasks, in creation order, with that binding's type. */
export const resultsOf = <S extends AnySnapshot, const Name extends NamesIn<S>>(
  snapshot: S,
  binding: Name
): Array<{ readonly id: string } & Result<OutputIn<S, Name>>> =>
  entriesOf(snapshot).flatMap(({ result, task }) =>
    result && nameOf(task) === binding ? [{ id: task.id, ...result }] : []
  )

/** A task's output, with its binding's type. It is undefined unless the task is that binding's, and completed. */
export function outputOf<S extends AnySnapshot, const T extends { readonly id: string } & Work<NamesIn<S>>>(
  snapshot: S,
  task: T
): OutputIn<S, NameIn<T>> | undefined
/** The same, for a task that is known only by its id, such as one that was spawned. */
export function outputOf<S extends AnySnapshot, const Name extends NamesIn<S>>(
  snapshot: S,
  binding: Name,
  taskId: string
): OutputIn<S, Name> | undefined
export function outputOf(snapshot: AnySnapshot, wanted: AnyEntry["task"] | string, taskId?: string) {
  const [name, id] = typeof wanted === "string" ? [wanted, taskId] : [nameOf(wanted), wanted.id]
  return entriesOf(snapshot).find(({ task }) => task.id === id && nameOf(task) === name)?.result?.output
}
