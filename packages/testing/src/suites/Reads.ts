import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import {
  type Cases,
  createLeased,
  event,
  eventually,
  finished,
  gives,
  has,
  headUpdate,
  journal,
  newCommit,
  oddStrings,
  times,
  withStore
} from "./Fixtures.ts"

const MiB = 1024 * 1024

export const reads: Cases = {
  "events start after any sequence, keep to the limit and end with the journal": withStore(function* (store) {
    const events = times(400, (index) => event(index + 1))
    const data = events.map((stored) => stored.data)
    const { run, token } = yield* createLeased({ events: events.slice(0, 3) })
    yield* store.commit(run, newCommit(token, 3, { events: events.slice(3, 399) }))
    yield* store.commit(run, newCommit(token, 399, { events: events.slice(399) }))
    for (const after of [0, 1, 2, 3, 4, 130, 131, 132, 398, 399]) {
      for (const limit of [1, 2, 200, 1000]) {
        const page = yield* store.events(run, after, limit)
        assert.ok(page.length >= 1 && page.length <= limit)
        assert.deepEqual(page, data.slice(after, after + page.length))
      }
    }
    for (const after of [400, 401, Number.MAX_SAFE_INTEGER]) yield* gives(store.events(run, after, 10), [])
    yield* gives(journal(run, 7), data)
  }),

  "bodies come in the order asked, with repeats, and undefined for none": withStore(function* (store) {
    const { run, token } = yield* createLeased({ events: [event(1, "one"), event(2), event(3, null)] })
    yield* store.commit(run, newCommit(token, 3, { events: [event(4), event(5, ""), event(6)] }))
    yield* store.commit(run, newCommit(token, 6))
    const expected = ['""', '"one"', undefined, undefined, "null", '"one"', undefined, undefined]
    yield* gives(store.bodies(run, [5, 1, 7, 2, 3, 1, 6, 4]), expected)
    yield* gives(store.bodies(run, []), [])
  }),

  "with room, events and bodies end by the one that overfills it, and there is always one": withStore(
    function* (store) {
      const texts = [10, 100_000, 10, 100_000, 100_000, 100_000].map(
        (length, index) => `"${`${index}`.repeat(length)}"`
      )
      const { run } = yield* createLeased({ events: texts.map((text) => ({ data: text, body: text })) })
      const starts = (found: ReadonlyArray<string | undefined>, all: ReadonlyArray<string>, most: number) => {
        assert.ok(found.length >= 1 && found.length <= most, `${found.length} came, where 1 to ${most} fit`)
        assert.ok(
          found.every((text, index) => text === all[index]),
          "they are not the first"
        )
      }
      starts(yield* store.events(run, 0, 6, 150_000), texts, 4)
      starts(yield* store.events(run, 3, 6, 1), texts.slice(3), 1)
      starts(yield* store.bodies(run, [6, 5, 4, 3, 2, 1], 150_000), texts.toReversed(), 2)
      starts(yield* store.bodies(run, [2, 3, 4], 1), texts.slice(1), 1)
    }
  ),

  "JSON text comes back exactly as it was written": withStore(function* (store) {
    const texts = [
      ...oddStrings.map((odd) => JSON.stringify(odd)),
      '{"__proto__":{"a":1},"b":1,"a":2,"a":3}',
      "[1.0, -0, 1e400, 9007199254740993]",
      "null",
      "7"
    ]
    const events = texts.map((text) => ({ data: text, body: text }))
    const { run, token } = yield* createLeased({ events })
    for (const [index, text] of texts.entries()) {
      const changes = { events: [{ data: text, body: text }], head: headUpdate({ summary: text }) }
      yield* store.commit(run, newCommit(token, texts.length + index, changes))
      yield* store.send(run, { id: `request-${index}`, data: text })
      yield* has(store.head(run), { summary: text })
    }
    yield* gives(journal(run), [...texts, ...texts])
    yield* gives(
      store.bodies(
        run,
        times(texts.length * 2, (index) => index + 1)
      ),
      [...texts, ...texts]
    )
    assert.deepEqual(
      (yield* store.inbox(run)).map((request) => request.data),
      texts
    )
  }),

  "a run starts with 200,000 events, and takes 20,000 more in one commit": withStore(function* (store) {
    const events = times(220_000, (index) => event(index + 1, index % 2 === 0 ? -index - 1 : undefined))
    const { run, token } = yield* createLeased({ events: events.slice(0, 200_000) })
    yield* store.commit(run, newCommit(token, 200_000, { events: events.slice(200_000), head: finished }))
    const stored = yield* journal(run, 5000)
    assert.equal(stored.length, events.length)
    assert.equal(
      stored.findIndex((data, index) => data !== events[index]?.data),
      -1
    )
    const sequences = times(1000, (index) => 220_000 - index * 219)
    yield* gives(
      store.bodies(run, sequences),
      sequences.map((sequence) => events[sequence - 1]?.body)
    )
    yield* store.delete(run)
  }),

  "a body of 16 MiB comes back whole, and so do its neighbours": withStore(function* (store) {
    const large = event("large", `é${"0123456789abcde\n".repeat(MiB).slice(2)}`)
    const { run, token } = yield* createLeased()
    yield* store.commit(run, newCommit(token, 1, { events: [event(2, 2), large, event(4, 4)], head: finished }))
    const [before, body, after] = yield* store.bodies(run, [2, 3, 4])
    assert.ok(body === large.body, "the body changed")
    assert.deepEqual([before, after], ["2", "4"])
    yield* gives(journal(run), ['"first"', "2", '"large"', "4"])
    yield* store.delete(run)
  }),

  "a reader beside a writer sees whole commits and no gap": withStore(function* (store) {
    const { run, token } = yield* createLeased({ events: [event(1)] })
    const write = Effect.forEach(
      times(20, (index) => 1 + index * 3),
      (after) => store.commit(run, newCommit(token, after, { events: times(3, (index) => event(after + index + 1)) }))
    )
    const read = Effect.tap(journal(run), (data) => {
      assert.equal(data.length % 3, 1)
      assert.deepEqual(
        data,
        times(data.length, (index) => String(index + 1))
      )
    })
    yield* Effect.all([eventually(read, (data) => data.length === 61), write], { concurrency: 2 })
  })
}
