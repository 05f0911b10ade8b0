import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { type Cases, eventually, gives, minute, oddStrings, type Store, times, withStore } from "./Fixtures.ts"

/** Workers whose codes are this case's own, and what stands of them. */
const workersIn = (store: Store) => {
  const own = randomUUID()
  return {
    announce: (id: string, name: string, ttl = minute) =>
      store.announce({ id, code: JSON.stringify([own, name]), ttl }),
    names: Effect.map(store.workers, (codes) =>
      codes.flatMap((code): Array<string> => (code.includes(own) ? [JSON.parse(code)[1]] : [])).toSorted()
    )
  }
}

export const presence: Cases = {
  "each code stands once, whatever it holds and however many announce it at once": withStore(function* (store) {
    const { announce, names } = workersIn(store)
    const all = [...oddStrings, ...oddStrings].map((odd) => announce(randomUUID(), odd))
    yield* Effect.all(all, { concurrency: 10 })
    yield* gives(names, oddStrings.toSorted())
  }),

  "a worker replaces or withdraws its own announcement, and no other": withStore(function* (store) {
    const { announce, names } = workersIn(store)
    const [one, two] = [randomUUID(), randomUUID()]
    for (const id of [one, two]) yield* announce(id, "a")
    yield* announce(one, "b")
    yield* gives(names, ["a", "b"])
    yield* announce(two, "b")
    yield* announce(one, "b", 0)
    yield* gives(names, ["b"])
    yield* announce(two, "b", 0)
    yield* announce(randomUUID(), "c", 0)
    yield* gives(names, [])
  }),

  "an announcement runs out, unless it is made again": withStore(function* (store) {
    const { announce, names } = workersIn(store)
    const renewed = randomUUID()
    for (const id of [renewed, ...times(3, () => randomUUID())]) yield* announce(id, "brief", 30)
    yield* announce(renewed, "renewed")
    yield* gives(
      eventually(names, (found) => found.length < 2),
      ["renewed"]
    )
  })
}
