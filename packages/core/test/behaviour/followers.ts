import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { collect, gate, key, never, rejection } from "../support.ts"

const times = (length, make) => Array.from({ length }, (_, index) => make(index))

const chainOf = (length, fields = () => ({ reducer: "r" })) =>
  times(length, (at) => ({ id: `${at}`, ...fields(at), dependsOn: at ? [`${at - 1}`] : [] }))

/** No poll adds to a count. */
const pollInterval = "1 hour"

/** Counts the calls on a store, the events that they give, and the watches that are open. */
const counter = () => {
  const seen = { calls: 0, events: 0, watches: 0 }
  const wrap = (store) => {
    const counted = (name) => [name, (...args) => Effect.suspend(() => (seen.calls++, store[name](...args)))]
    const calls = Object.fromEntries(["head", "events", "bodies", "watch", "checkpointParts"].map(counted))
    const open = Effect.acquireRelease(
      Effect.sync(() => seen.watches++),
      () => Effect.sync(() => seen.watches--)
    )
    return {
      ...calls,
      events: (...args) => Effect.tap(calls.events(...args), (texts) => void (seen.events += texts.length)),
      watch: (...args) => Effect.zipRight(calls.watch(...args), open)
    }
  }
  return { seen, wrap }
}

const plain = (swarm) => swarm.events(key)
const withBodies = (swarm) => swarm.events(key, { bodies: true })

export const followers = (open) => {
  /** Each task of a chain ends once every reader has seen it start, so that no two commits are read as one. */
  const callsFor = async (count, isLocal) => {
    const [world, { seen, wrap }] = [await open(), counter()]
    const started = times(8, () => ({ readers: 0, all: gate() }))
    const reducers = { r: { execute: (_, { taskId }) => started[taskId].all.then(() => ({ taskId })) } }
    const reader = world.swarm({ reducers, pollInterval, wrap })
    await (isLocal ? reader : world.swarm({ reducers })).run({ ...key, tasks: chainOf(started.length) })
    const read = async (events) => {
      const all = []
      for await (const event of events) {
        all.push(event)
        if (event.type === "task.started" && ++started[event.taskId].readers === 2 * count)
          started[event.taskId].all.open()
      }
      return all
    }
    const ways = [
      () => read(plain(reader)),
      () => read(withBodies(reader)),
      async () => (await reader.attach(key)).result
    ]
    const got = await Promise.all(ways.map((way) => Promise.all(times(count, way))))
    const other = world.swarm({ reducers })
    const stored = [await collect(plain(other)), await collect(withBodies(other)), await other.get(key)]
    expect(got.map((each) => [each[0], each.at(-1)])).toEqual(stored.map((whole) => [whole, whole]))
    expect(seen.watches).toBe(0)
    return seen.calls
  }

  it.each([
    ["this process", true],
    ["another", false]
  ])("reads a run that %s drives no more for many streams and results than for one of each", async (_, isLocal) => {
    expect(await callsFor(30, isLocal)).toBeLessThanOrEqual(2 * (await callsFor(1, isLocal)))
  })
}

/** What needs only one store to show. */
export const sharing = (open) => {
  const held = async (options = {}) => {
    const [world, release, { seen, wrap }] = [await open(), gate(), counter()]
    const reducers = { r: { execute: () => release.then(() => ({ list: [1] })) } }
    const run = await world.swarm({ reducers }).run({ ...key, tasks: chainOf(3) })
    return { world, release, run, seen, reader: world.swarm({ reducers, pollInterval, wrap, ...options }) }
  }

  it("reads nothing for a run that nobody follows", async () => {
    const { seen, wrap } = counter()
    const counted = (store) => ({ ...wrap(store), watch: store.watch })
    await (await open()).swarm({ reducers: { r: { execute: () => 1 } }, wrap: counted }).finish(chainOf(10))
    expect(seen.calls).toBe(0)
  })

  it("reads each event once for a crowd, and gives each of them all", async () => {
    const { reader, release, seen } = await held()
    let ready = 0
    const read = async () => {
      const sequences = []
      for await (const { sequence } of plain(reader))
        if (sequences.push(sequence) === 1 && ++ready === 200) release.open()
      return sequences
    }
    expect(await Promise.all(times(200, read))).toEqual(times(200, () => times(11, (at) => at + 1)))
    expect(seen.events).toBe(11)
  })

  it("reads nothing more for those who join one after another", async () => {
    const { reader, release, seen } = await held()
    const first = collect(plain(reader))
    await expect.poll(() => seen).toEqual({ calls: 6, events: 5, watches: 1 })
    const results = []
    for (let joined = 0; joined < 20; joined++) {
      await plain(reader)[Symbol.asyncIterator]().next()
      results.push((await reader.attach(key)).result)
    }
    expect(seen.calls).toBe(6)
    release.open()
    expect((await Promise.all(results)).map(({ run }) => run.sequence)).toEqual(times(20, () => 11))
    expect((await first).length).toBe(11)
  })

  it("lets no reader hold up another, or change what another is given", async () => {
    const { reader, release, world } = await held()
    const stalled = withBodies(reader)[Symbol.asyncIterator]()
    const early = [(await stalled.next()).value]
    const spoil = async () => {
      for await (const event of withBodies(reader)) {
        event.task?.dependsOn?.push("nobody")
        event.body?.list?.push(2)
      }
    }
    const [, events] = await Promise.all([spoil(), collect(withBodies(reader)), release.open()])
    const stored = await collect(withBodies(world.swarm({})))
    expect([events, [...early, ...(await collect(stalled))]]).toEqual([stored, stored])
  })

  it("goes on with a read when the reader that began it leaves, and ends it when the last has", async () => {
    const [asked, answer, ended] = [gate(), gate(), gate()]
    let wait = Effect.promise(() => (asked.open(), answer))
    const wrap = (store) => ({ events: (...args) => Effect.zipRight(wait, store.events(...args)) })
    const { reader, release } = await held({ wrap })
    const leaving = new AbortController()
    const first = collect(reader.events(key, { signal: leaving.signal }))
    await asked
    const second = plain(reader)[Symbol.asyncIterator]()
    const next = second.next()
    await reader.get({ ...key, runId: "other" }).catch(() => {})
    leaving.abort()
    expect(await first).toEqual([])
    answer.open()
    expect((await next).value.sequence).toBe(1)
    await second.return()

    const last = new AbortController()
    wait = Effect.onInterrupt(
      Effect.zipRight(
        Effect.sync(() => last.abort()),
        Effect.never
      ),
      () => Effect.sync(ended.open)
    )
    expect(await collect(reader.events(key, { signal: last.signal }))).toEqual([])
    await ended
    release.open()
  })

  it("gives a newcomer the run that has the id now, whatever a stalled reader saw", async () => {
    const swarm = (await open()).swarm({ reducers: { r: { execute: never } }, pollInterval })
    await swarm.run({ ...key, tasks: chainOf(1) })
    const stalled = plain(swarm)[Symbol.asyncIterator]()
    await stalled.next()
    await swarm.cancel(key)
    await swarm.delete(key)
    const { uid } = await swarm.enqueue({ ...key, tasks: chainOf(2) })
    expect((await swarm.attach(key)).uid).toBe(uid)
    expect((await collect(swarm.events(key, { follow: false }))).filter(({ task }) => task).length).toBe(2)
    expect((await rejection(collect(stalled)))._tag).toBe("RunNotFound")
  })

  const readsFor = async (runs, tasksInEach) => {
    const [world, reply, { seen, wrap }] = [await open(), gate(), counter()]
    const agents = { a: {} }
    const source = world.swarm({ agents, script: () => reply })
    const first = await source.run({ ...key, tasks: chainOf(5, () => ({ agent: "a", prompt: "Go." })) })
    const swarm = world.swarm({ agents, script: () => "Done.", pollInterval, wrap })
    const continues = (at) => ({ runId: key.runId, taskId: `${at % 5}` })
    const tasks = times(tasksInEach, (at) => ({ id: `${at}`, agent: "a", prompt: "More.", continues: continues(at) }))
    const handles = await Promise.all(times(runs, (at) => swarm.run({ ...key, runId: `${at}`, tasks })))
    const atStart = seen.events
    reply.open("Yes.")
    for (const { result } of handles) expect((await result).run.counts.completed).toBe(tasksInEach)
    expect(swarm.requests.filter(({ messages }) => messages.length === 3).length).toBe(runs * tasksInEach)
    expect(seen.watches).toBe(0)
    return { events: seen.events - atStart, calls: seen.calls, sequence: (await first.result).run.sequence }
  }

  it("reads a live run once, however many tasks and runs continue it", async () => {
    const [few, many, apart] = [await readsFor(1, 5), await readsFor(1, 50), await readsFor(10, 5)]
    expect(many.calls).toBeLessThanOrEqual(2 * few.calls)
    for (const { events, sequence } of [few, many, apart]) expect(events).toBeLessThanOrEqual(sequence)
  })
}
