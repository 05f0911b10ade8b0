import type { RunEvent } from "@effect-swarm/core"
import { Invariants } from "@effect-swarm/testing"
import * as Effect from "effect/Effect"
import { readFileSync } from "node:fs"
import { type Application, type Deed, type Key, patterns } from "./programs.ts"

export const nameOf = ({ runId, scope }: Key) => `${scope}/${runId}`

/** What the processes did, to all runs or to one. */
export const deedsIn = (log: string, key?: Key): Array<Deed> =>
  readFileSync(log, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line): Deed => JSON.parse(line))
    .filter(({ runId, scope }) => !key || (key.scope === scope && key.runId === runId))

export const journalOf = async (today: Application, key: Key) => {
  const events: Array<RunEvent> = []
  for await (const event of today.ownerOf(key).events(key, { bodies: true, follow: false })) events.push(event)
  return events
}

const formatOf = (json: string): number => JSON.parse(json).format

/** The format that a run was started in, from its first event as it is stored. */
export const firstFormat = async (today: Application, key: Key) => {
  const [started = ""] = await Effect.runPromise(today.store.events(await today.head(key), 0, 1))
  return formatOf(started)
}

export interface Formats {
  readonly old: number
  readonly today: number
}

/** What is wrong with a run that should have finished. */
export const faultsOf = async (today: Application, log: string, formats: Formats, key: Key) => {
  const [head, events, deeds] = [await today.head(key), await journalOf(today, key), deedsIn(log, key)]
  const acted = deeds.flatMap((deed) => (deed.kind === "effect" ? [deed.taskId] : []))
  const { effects } = patterns[key.runId]
  const faults = [
    head.status !== "completed" && `It is ${head.status}.`,
    events.length !== head.sequence && `Its head counts ${head.sequence} events, and ${events.length} can be read.`,
    ...Invariants.check(events).map(({ message, rule, sequence }) => `Event ${sequence} breaks ${rule}: ${message}`),
    (acted.length !== effects || new Set(acted).size !== effects) &&
      `It should have one effect in each of ${effects} tasks, and had these: ${acted.join(", ")}.`
  ]

  if (formats.today > formats.old) {
    const commits = deeds.filter((deed) => deed.kind === "commit")
    const startedNew = (await firstFormat(today, key)) === formats.today
    const todays = commits.filter((commit) => commit.by === "today" && commit.events > 0).map(({ after }) => after)
    const lastOld = startedNew ? 0 : Math.min(...todays)
    const upgrades = events.filter(({ type }: { type: string }) => type === "run.upgraded").length
    const expected = lastOld === Infinity ? formats.old : formats.today
    faults.push(
      commits.some(({ after, by, events: count }) => by === "old" && after + count > lastOld) &&
        `The old release wrote to it in format ${formats.today}.`,
      deeds.some((deed) => deed.by === "old" && deed.kind === "claim" && formatOf(deed.signature) !== formats.old) &&
        `The old release claimed it in format ${formats.today}.`,
      formatOf(head.signature) !== expected && `Its signature should have format ${expected}: ${head.signature}`,
      upgrades !== Number(!startedNew && todays.length > 0) && `It has ${upgrades} run.upgraded events.`
    )
  }
  return faults.flatMap((fault) => (fault ? [`${nameOf(key)}: ${fault}`] : []))
}
