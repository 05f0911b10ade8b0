import type { EventOf, Moment } from "./Journal.ts"

export type Note = EventOf<"channel.posted">

export interface Channel {
  readonly name: string
  readonly purpose?: string
  readonly aliases: ReadonlyArray<string>
  /** Oldest first, with those of the channels that were merged into it. */
  readonly notes: ReadonlyArray<Note>
}

/** `eventId` is what a colony's claim is on. Any other claim has only its key. */
export interface Claim {
  readonly key: string
  readonly holders: ReadonlyArray<string>
  /** Those who took it, and hold it no longer. */
  readonly former: ReadonlyArray<string>
  readonly eventId?: number
}

export const inOrder = (lists: ReadonlyArray<ReadonlyArray<Note>>) =>
  lists.flat().toSorted((a, b) => a.sequence - b.sequence)

/** The busiest first. */
export const channelsOf = ({ colony, run }: Moment): Array<Channel> =>
  (colony?.channels ?? run.channels().map((name) => ({ name, aliases: [] })))
    .map((channel) => ({
      ...channel,
      notes: inOrder([channel.name, ...channel.aliases].map((name) => run.notes(name)))
    }))
    .toSorted((a, b) => b.notes.length - a.notes.length || a.name.localeCompare(b.name))

/** Every key that is on offer or was ever taken, those that are held first. */
export const claimsOf = ({ colony, ofType, run }: Moment, channels: ReadonlyArray<string>): Array<Claim> => {
  const taken = Map.groupBy(ofType("claim.taken"), ({ channel }) => channel)
  // A colony keeps all of its claims in one channel, by the ids of events.
  return (colony ? [...taken.keys()] : channels)
    .flatMap((channel) => {
      const takers = Map.groupBy(taken.get(channel) ?? [], ({ key }) => key)
      return Array.from(new Set([...takers.keys(), ...run.claims(channel).free]), (key): Claim => {
        const holders = run.holders(channel, key)
        const former = [...new Set(takers.get(key)?.map(({ holder }) => holder))].filter(
          (one) => !holders.includes(one)
        )
        return { key, holders, former, ...(colony && { eventId: Number(key) }) }
      })
    })
    .toSorted((a, b) => Math.sign(b.holders.length) - Math.sign(a.holders.length))
}

export const describeClaim = ({ former, holders }: Claim) => {
  if (holders.length > 0) return `held by ${holders.join(", ")}`
  return former.length > 0 ? `was held by ${former.join(", then ")}` : "never taken"
}
