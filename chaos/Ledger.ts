import { appendFileSync, readFileSync } from "node:fs"

export interface Attempt {
  readonly runId: string
  readonly taskId: string
  readonly attempt: number
}

/** `action` is the name of the reducer, the tool or the step that had the effect. */
export interface SideEffect extends Attempt {
  readonly kind: "effect"
  readonly action: string
  readonly safe: boolean
  /** What a step gave, which no other run of it does. */
  readonly result?: string
}

/** A lease that the store gave, at some moment between `askedAt` and `answeredAt`, when the run was at `sequence`. */
export interface Grant {
  readonly kind: "grant"
  readonly runId: string
  readonly token: string
  readonly sequence: number
  readonly askedAt: number
  readonly answeredAt: number
  readonly pid: number
  /** The milliseconds by which its process, if that has the wrong time, may have misread the store's clock. */
  readonly doubt: number
}

/** A write that the store acknowledged, with a digest of each event. One that creates a run has no token. */
export interface Ack {
  readonly kind: "ack"
  readonly runId: string
  readonly token: string | null
  readonly after: number
  readonly digests: ReadonlyArray<string>
  readonly doubt: Grant["doubt"]
}

/** What a pass through a handler did with a step or a wait. */
type Observation = { readonly runId: string; readonly taskId: string; readonly name: string } & (
  | { readonly kind: "saw"; readonly value: unknown }
  | { readonly kind: "sleep"; readonly until: number }
  | { readonly kind: "wake"; readonly at: number }
)

/** The two ends of a handler's or a model's work, with the key of the limit that it is under. */
type Work = { readonly runId: string; readonly id: string; readonly at: number } & (
  | { readonly kind: "enter"; readonly key: string | undefined; readonly pid: number }
  | { readonly kind: "leave"; readonly isCutOff: boolean }
)

interface Answer {
  readonly token: string
  readonly ttl: number
  readonly askedAt: number
  readonly answeredAt: number
}

/** What was asked about a ticket, noted before the call, and what the store answered. Only a renewal is `denied`. */
type Dealing = { readonly id: string; readonly runId?: string } & (
  | { readonly kind: "take"; readonly runId: string; readonly token: string; readonly keys: ReadonlyArray<string> }
  | { readonly kind: "release"; readonly key: string | undefined; readonly at: number }
  | ({ readonly kind: "held"; readonly startsIn: number; readonly isRenewal: boolean } & Answer)
  | ({ readonly kind: "denied" } & Answer)
)

/** About no one run. A drill names the runs that it must cost no work, and those that it held up. */
type Notice = { readonly runId?: undefined } & (
  | { readonly kind: "process"; readonly pid: number; readonly role: string; readonly skew: number }
  | {
      readonly kind: "drill"
      readonly name: string
      readonly spared: ReadonlyArray<string>
      readonly late: ReadonlyArray<string>
    }
)

export type Entry =
  | Observation
  | Work
  | Dealing
  | Notice
  | { readonly kind: "intent"; readonly runId: string; readonly to: "create" | "leave" | "finish" }
  | { readonly kind: "kill"; readonly runId: string; readonly pid: number }
  | SideEffect
  | Grant
  | Ack
  | ({ readonly kind: "void" } & Attempt)
  | { readonly kind: "model"; readonly runId: string; readonly tokens: number }
  | {
      readonly kind: "error"
      readonly runId: string
      readonly call: "commit" | "renew"
      readonly tag: string
      readonly message: string
    }

/** The world outside the store: one file, to which every process appends whole lines, so that they have one order. */
export interface Ledger {
  readonly path: string
  readonly append: (entry: Entry) => void
  readonly read: () => ReadonlyArray<Entry>
}

export const open = (path: string): Ledger => {
  const entries: Array<Entry> = []
  let offset = 0
  return {
    path,
    append: (entry) => appendFileSync(path, `${JSON.stringify(entry)}\n`),
    read: () => {
      const bytes = readFileSync(path, { flag: "a+" })
      const end = bytes.lastIndexOf("\n") + 1
      for (const line of bytes.toString("utf8", offset, end).split("\n")) if (line) entries.push(JSON.parse(line))
      offset = end
      return entries
    }
  }
}

export const only = <Kind extends Entry["kind"]>(entries: ReadonlyArray<Entry>, kind: Kind) =>
  entries.filter((entry): entry is Extract<Entry, { kind: Kind }> => entry.kind === kind)

/**
 * The effects that count. A frozen process can finish an effect that was in flight long after its run has moved on, so
 * the operator voids an attempt before it rules on it, as one cancels a payment, and what arrives later is turned away.
 */
export const effectsOf = (entries: ReadonlyArray<Entry>): Array<SideEffect> => {
  const voided = new Set<string>()
  const nameOf = ({ attempt, runId, taskId }: Attempt) => `${runId} ${taskId} ${attempt}`
  return entries.flatMap((entry) => {
    if (entry.kind === "void") voided.add(nameOf(entry))
    return entry.kind === "effect" && !voided.has(nameOf(entry)) ? [entry] : []
  })
}
