import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { isFinished, keyOf, type RunKey, type RunRef } from "../domain/Run.ts"
import { LeaseHeld, LeaseLost, RunExists, RunFinished, RunNotFinished, RunNotFound } from "../domain/RunErrors.ts"
import {
  claimDelay,
  type HeadOrigin,
  type HeadUpdate,
  type Lease,
  type ListQuery,
  type RunHead,
  type StoredEvent,
  type StoredRequest,
  type SwarmStore
} from "./SwarmStore.ts"
import * as Watchers from "./Watchers.ts"

interface Entry {
  origin: HeadOrigin
  head: HeadUpdate
  readonly events: Array<StoredEvent>
  /** The token of each commit, by the sequence that it followed. */
  readonly commits: Map<number, string>
  readonly inbox: Map<string, StoredRequest>
  lease: { readonly token: string; readonly expiresAt: number } | null
  checkpoint: { readonly sequence: number; readonly parts: Map<string, string> } | null
  archived: boolean
  claims: number
  claimableAt: number
}

const indexOf = ({ runId, scope }: RunKey) => JSON.stringify([scope, runId])

const granted = ({ token, ttl }: Lease, now: number) => ({ token, expiresAt: now + ttl })

const headOf = ({ archived, events, head, inbox, lease, origin }: Entry, now: number): RunHead => ({
  ...origin,
  ...head,
  sequence: events.length,
  lease: lease !== null && lease.expiresAt > now ? { token: lease.token, expiresIn: lease.expiresAt - now } : null,
  hasRequests: inbox.size > 0,
  archived
})

const dueAt = ({ claimableAt, head, inbox, lease }: Entry) =>
  Math.max(inbox.size > 0 ? 0 : (head.wakeAt ?? Infinity), lease?.expiresAt ?? 0, claimableAt)

const within = <Text extends string | undefined>(texts: ReadonlyArray<Text>, room = Infinity) => {
  const last = texts.findIndex((text) => (room -= text?.length ?? 0) < 0)
  return last < 0 ? texts : texts.slice(0, last + 1)
}

type Position = NonNullable<ListQuery["after"]>

const newestFirst = (a: Position, b: Position) =>
  b.createdAt - a.createdAt || (a.uid === b.uid ? 0 : a.uid < b.uid ? 1 : -1)

const matches = ({ archived, head, origin }: Entry, query: ListQuery) =>
  (query.archived ?? archived) === archived &&
  (query.scope ?? origin.scope) === origin.scope &&
  (query.definition ?? origin.definition) === origin.definition &&
  (query.status ?? head.status) === head.status &&
  (query.attention ?? head.attention) === head.attention &&
  origin.createdAt >= (query.createdFrom ?? -Infinity) &&
  origin.createdAt < (query.createdBefore ?? Infinity) &&
  (query.after === undefined || newestFirst(query.after, origin) < 0)

export const make = (): SwarmStore => {
  const runs = new Map<string, Entry>()
  const unfinished = new Set<Entry>()
  const watchers = Watchers.make()

  const withRun = <A, E>(run: RunKey | RunRef, use: (entry: Entry, now: number) => Effect.Effect<A, E>) =>
    Effect.flatMap(Clock.currentTimeMillis, (now): Effect.Effect<A, E | RunNotFound> => {
      const entry = runs.get(indexOf(run))
      const found = entry !== undefined && (!("uid" in run) || run.uid === entry.origin.uid)
      return found ? use(entry, now) : Effect.fail(new RunNotFound(keyOf(run)))
    })

  const withUnfinished = <A, E>(run: RunRef, use: (entry: Entry, now: number) => Effect.Effect<A, E>) =>
    withRun(run, (entry, now): Effect.Effect<A, E | RunFinished> => {
      const { status } = entry.head
      return isFinished(status) ? Effect.fail(new RunFinished({ ...keyOf(run), status })) : use(entry, now)
    })

  const setHead = (entry: Entry, head: HeadUpdate) => {
    entry.head = head
    if (!isFinished(head.status)) return void unfinished.add(entry)
    unfinished.delete(entry)
    entry.inbox.clear()
    entry.lease = null
  }

  return {
    create: ({ events, head, lease, origin }) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const existing = runs.get(indexOf(origin))
        if (existing) return existing.origin.uid === origin.uid ? Effect.void : new RunExists(keyOf(origin))
        const entry: Entry = {
          origin,
          head,
          events: [...events],
          commits: new Map(),
          inbox: new Map(),
          lease: lease && granted(lease, now),
          checkpoint: null,
          archived: false,
          claims: 0,
          claimableAt: 0
        }
        runs.set(indexOf(origin), entry)
        setHead(entry, head)
        return Effect.void
      }),

    commit: (run, commit) =>
      withRun(run, (entry) => {
        if (entry.commits.get(commit.after) === commit.token) return Effect.void
        if (entry.lease?.token !== commit.token || entry.events.length !== commit.after)
          return new LeaseLost(keyOf(run))
        if (commit.events.length > 0) entry.commits.set(commit.after, commit.token)
        for (const event of commit.events) entry.events.push(event)
        for (const id of commit.consumed) entry.inbox.delete(id)
        if (commit.progress) entry.claims = entry.claimableAt = 0
        if (commit.signature !== undefined) entry.origin = { ...entry.origin, signature: commit.signature }
        if (commit.release) entry.lease = null
        setHead(entry, commit.head)
        watchers.notify(run.uid, "commit")
        return Effect.void
      }),

    acquire: (run, lease) =>
      withUnfinished(run, (entry, now) => {
        const held = headOf(entry, now).lease
        if (held && held.token !== lease.token) return new LeaseHeld({ ...keyOf(run), expiresIn: held.expiresIn })
        entry.lease = granted(lease, now)
        return Effect.succeed(headOf(entry, now))
      }),

    renew: (run, lease) =>
      withRun(run, (entry, now) => {
        if (entry.lease?.token !== lease.token) return new LeaseLost(keyOf(run))
        entry.lease = granted(lease, now)
        return Effect.void
      }),

    release: (run, token) =>
      Effect.ignore(
        withRun(run, (entry) => {
          if (entry.lease?.token !== token) return Effect.void
          entry.lease = null
          watchers.notify(run.uid, "commit")
          return Effect.void
        })
      ),

    signatures: Effect.sync(() => [...new Set([...unfinished].map((entry) => entry.origin.signature))]),

    claim: (signatures, lease, limit) =>
      Effect.map(Clock.currentTimeMillis, (now) =>
        [...unfinished]
          .filter((entry) => dueAt(entry) <= now && signatures.includes(entry.origin.signature))
          .toSorted((a, b) => dueAt(a) - dueAt(b))
          .slice(0, limit)
          .map((entry) => {
            entry.lease = granted(lease, now)
            entry.claimableAt = now + claimDelay(lease.ttl, entry.claims++)
            return headOf(entry, now)
          })
      ),

    head: (key) => withRun(keyOf(key), (entry, now) => Effect.succeed(headOf(entry, now))),

    events: (run, after, limit, room) =>
      withRun(run, (entry) =>
        Effect.succeed(
          within(
            entry.events.slice(after, after + limit).map((event) => event.data),
            room
          )
        )
      ),

    bodies: (run, sequences, room) =>
      withRun(run, (entry) =>
        Effect.succeed(
          within(
            sequences.map((sequence) => entry.events[sequence - 1]?.body),
            room
          )
        )
      ),

    send: (run, request) =>
      withUnfinished(run, (entry) => {
        if (!entry.inbox.has(request.id)) entry.inbox.set(request.id, request)
        watchers.notify(run.uid, "request")
        return Effect.void
      }),

    inbox: (run) => withRun(run, (entry) => Effect.succeed([...entry.inbox.values()])),

    saveCheckpoint: (run, { after, parts, sequence }) =>
      withRun(run, (entry) => {
        const earlier = after === 0 ? { sequence: 0, parts: new Map<string, string>() } : entry.checkpoint
        if (earlier?.sequence !== after) return Effect.succeed(false)
        for (const { data, name } of parts) earlier.parts.set(name, data)
        entry.checkpoint = { sequence, parts: earlier.parts }
        return Effect.succeed(true)
      }),

    checkpointParts: (run, names) =>
      withRun(run, (entry) => Effect.succeed(names.map((name) => entry.checkpoint?.parts.get(name)))),

    watch: watchers.watch,

    list: (query) =>
      Effect.map(Clock.currentTimeMillis, (now) =>
        [...runs.values()]
          .filter((entry) => matches(entry, query))
          .toSorted((a, b) => newestFirst(a.origin, b.origin))
          .slice(0, query.limit)
          .map((entry) => headOf(entry, now))
      ),

    archive: (run, archived) => withRun(run, (entry) => Effect.sync(() => void (entry.archived = archived))),

    prune: ({ before, definition, limit, scope }) =>
      Effect.sync(() => {
        const old = [...runs.values()]
          .filter(
            (entry) =>
              !unfinished.has(entry) && entry.head.updatedAt < before && matches(entry, { scope, definition, limit })
          )
          .toSorted((a, b) => a.head.updatedAt - b.head.updatedAt)
          .slice(0, limit)
        for (const entry of old) runs.delete(indexOf(entry.origin))
        return old.length
      }),

    delete: (key) =>
      withRun(keyOf(key), (entry) =>
        unfinished.has(entry) ? new RunNotFinished(keyOf(key)) : Effect.sync(() => void runs.delete(indexOf(key)))
      )
  }
}
