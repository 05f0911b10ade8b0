import * as Waits from "./waits.ts"
import * as Ways from "./ways.ts"

export const sides = ["below", "above"] as const

export interface Case {
  readonly name: string
  readonly below: (store: Ways.Store) => Promise<void>
  readonly above: (store: Ways.Store) => Promise<void>
  /** What the refusal must say: the size, and then the limit. */
  readonly refusal: RegExp
}

const KiB = 1024
const MiB = 1024 * KiB

interface Limit<A> {
  /** Makes something of a size. */
  readonly make: (size: number) => A
  readonly below: number
  readonly above: number
  readonly refusal: RegExp
}

const each = <A>({ above, below, make, refusal }: Limit<A>, ways: Record<string, Ways.Way<A>>): Array<Case> =>
  Object.entries(ways).map(([name, way]) => ({
    name,
    below: (store) => way(make(below), store),
    above: (store) => way(make(above), store),
    refusal
  }))

const text = (length: number) => "x".repeat(length)

const nested = (depth: number) => Array.from({ length: depth }).reduce<unknown>((inner) => [inner], 0)

const idle = (count: number, fields: object = {}) =>
  Array.from({ length: count }, (_, index) => ({ id: `${index}`, reducer: "idle", ...fields }))

const labelled = (count: number, length: number): Ways.Labels =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${index}`.padEnd(256, "k"), text(length)]))

const asInput: Ways.Way<unknown> = (input, store) => Ways.firstTasks(idle(1, { input }), store)

const tooLarge = /\d (bytes|MiB).* 16 MiB/

export const cases: ReadonlyArray<Case> = [
  // A run also has a bystander, and the task that spawns.
  ...each(
    { make: idle, below: 199_998, above: 2_000_000, refusal: /\d tasks.* 200,000/ },
    { "200,000 first tasks": Ways.firstTasks, "200,000 tasks by spawning": Ways.spawns }
  ),
  ...each(
    { make: Number, below: 64, above: Infinity, refusal: /65 deep.* 64/ },
    { "spawns 64 deep": Ways.generations }
  ),
  ...each(
    { make: text, below: 1024, above: 100_000_000, refusal: /100,000,000 characters.* 1,024/ },
    {
      "a task id of 1,024 characters": (id, store) => Ways.firstTasks(idle(1, { id }), store),
      "a spawned id of 1,024 characters": (id, store) => Ways.spawns(idle(1, { id }), store),
      "a scope of 1,024 characters": Ways.scope,
      "a run id of 1,024 characters": Ways.runId
    }
  ),
  ...each(
    { make: text, below: 16 * MiB - KiB, above: 400 * MiB, refusal: tooLarge },
    {
      "an input of 16 MiB": asInput,
      "an output of 16 MiB": Ways.output,
      "a prompt of 16 MiB": (prompt, store) => Ways.firstTasks([{ id: "a", agent: "agent", prompt }], store),
      "a tool result of 16 MiB": Ways.toolResult
    }
  ),
  ...each(
    { make: (size) => new Uint8Array(size).fill(7), below: 16 * MiB - KiB, above: 400 * MiB, refusal: tooLarge },
    { "an output of 16 MiB of bytes": Ways.output }
  ),
  // Each level holds the one below twice, so it is small in memory and twice as large as JSON.
  ...each(
    {
      make: (levels) => Array.from({ length: levels }).reduce<unknown>((inner) => [inner, inner], 0),
      below: 21,
      above: 100,
      refusal: tooLarge
    },
    { "an output of 16 MiB of tiny arrays": Ways.output }
  ),
  ...each(
    { make: nested, below: 256, above: 1_000_000, refusal: /\d deep.* 256/ },
    { "an input 256 deep": asInput, "an output 256 deep": Ways.output, "a tool result 256 deep": Ways.toolResult }
  ),
  ...each(
    {
      make: (count) => idle(count, { input: text(MiB - KiB) }),
      below: 128,
      above: 100_000,
      refusal: /\d (bytes|MiB).* 128 MiB/
    },
    { "first tasks of 128 MiB": Ways.firstTasks, "a result with spawns of 128 MiB": Ways.spawns }
  ),
  ...each(
    { make: text, below: 63 * KiB, above: 400 * MiB, refusal: /\d (bytes|MiB).* 64 KiB/ },
    { "a note of 64 KiB": Ways.note }
  ),
  ...each(
    { make: Number, below: 100_000, above: Infinity, refusal: /100,000 steps and waits.* limit/ },
    { "100,000 steps and waits in a task": Waits.steps }
  ),
  ...each(
    { make: Number, below: 10_000, above: Infinity, refusal: /10,000 values.* 10,000/ },
    { "10,000 unreceived values": Waits.unreceived }
  ),
  ...each(
    { make: (count) => labelled(count, 256), below: 16, above: 100_000, refusal: /100,000.* 16/ },
    { "16 labels": Ways.labels }
  ),
  ...each(
    { make: (length) => labelled(1, length), below: 256, above: 100_000_000, refusal: /100,000,000 characters.* 256/ },
    { "a label of 256 characters": Ways.labels }
  ),
  ...each(
    { make: Number, below: 64, above: Infinity, refusal: /65 deep.* 64/ },
    { "children 64 deep": Waits.descendants }
  ),
  ...each(
    {
      make: (count) => Array<string>(count).fill(text(MiB - KiB)),
      below: 16,
      above: 100,
      refusal: /16 MiB.*select.*\d (bytes|MiB)/
    },
    { "a child's snapshot of 16 MiB": Waits.childOutputs }
  ),
  ...each(
    { make: Number, below: 16 * MiB, above: 4096 * MiB, refusal: tooLarge },
    { "an HTTP body of 16 MiB": Ways.httpBody }
  )
]
