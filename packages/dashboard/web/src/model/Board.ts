import type { EventOf, Moment } from "./Journal.ts"

export type Note = EventOf<"channel.posted">

export interface Channel {
  readonly name: string
  readonly purpose?: string
  /** Oldest first, with those of the channels that were merged into it. */
  readonly notes: ReadonlyArray<Note>
}

/** `eventId` is what a colony's claim is on. Any other claim has only its key. */
export interface Claim {
  readonly key: string
  readonly holders: ReadonlyArray<string>
  readonly eventId?: number
}

export const inOrder = (lists: ReadonlyArray<ReadonlyArray<Note>>) =>
  lists.flat().toSorted((a, b) => a.sequence - b.sequence)

/** By name, so that the tabs keep their places as notes arrive. */
export const channelsOf = ({ colony, run }: Moment): Array<Channel> =>
  (colony?.channels ?? run.channels().map((name) => ({ name, aliases: [] })))
    .map((channel) => ({
      ...channel,
      notes: inOrder([channel.name, ...channel.aliases].map((name) => run.notes(name)))
    }))
    .toSorted((a, b) => a.name.localeCompare(b.name))

export const claimsOf = ({ colony, run }: Moment, channels: ReadonlyArray<Channel>): Array<Claim> =>
  colony?.claims.map((claim) => ({ ...claim, key: `#${claim.eventId}` })) ??
  channels.flatMap(({ name }) => {
    const { free, held } = run.claims(name)
    return [...held, ...free.map((key) => ({ key, holders: [] }))]
  })
