import { MemoryStore, PermitStore } from "@effect-swarm/core"
import { describe, expect, it } from "@effect/vitest"
import { Clock, Effect, Random } from "effect"

const run = { scope: "acme", runId: "r", uid: "0".repeat(32) }

const take = (id, limit, ttl = 3_600_000) =>
  ({ _tag: "Take", run, ticket: { id: `${id}`, needs: [{ key: "k", ...limit }] }, lease: { token: "t", ttl } }) as const

const release = (id, rest = {}) => ({ _tag: "Release", id: `${id}`, ...rest }) as const

const holdBack = (millis) => ({ _tag: "HoldBack", key: "k", millis }) as const

const spending = (amount) => ({ tokens: { amount, limit: 1000, span: 60_000 } })

/** An exchange at this time, as "Held 20", "Waiting" or "None" for each operation, and then "Offer ID" for each offer. */
const at = Effect.fnUntraced(function* (time, ...operations) {
  // Moving the TestClock takes milliseconds, which thousands of steps can't spare.
  const clock = Object.assign(Clock.make(), { currentTimeMillis: Effect.succeed(time) })
  const { offers, standings } = yield* Effect.withClock((yield* PermitStore.PermitStore).exchange(operations), clock)
  const texts = standings.map((standing) =>
    "startsIn" in standing ? `${standing._tag} ${standing.startsIn}` : standing._tag
  )
  return [...texts, ...offers.map(({ id }) => `Offer ${id}`)]
})

const script = (name, ...steps) =>
  it.effect(name, () =>
    Effect.forEach(steps, ([time, operations, expected]) =>
      Effect.map(at(time, ...operations), (outcome) => expect([time, outcome]).toEqual([time, expected]))
    ).pipe(Effect.provide(MemoryStore.layer))
  )

describe("to the millisecond", () => {
  const slow = { gap: 1500 }
  script(
    "a slot is offered a second ahead, and held a tenth of one ahead",
    [0, [take("a", slow), take("b", slow)], ["Held 0", "Waiting"]],
    [499, [], []],
    [500, [], ["Offer b"]],
    [1399, [take("b", slow)], ["Booked 101"]],
    [1400, [take("b", slow)], ["Held 100"]]
  )

  script("a gap's fractions add up, and each start is rounded up", [
    0,
    [0, 1, 2, 3, 4].map((id) => take(id, { gap: 0.4 })),
    ["Held 0", "Held 1", "Held 1", "Held 2", "Held 2"]
  ])

  script(
    "an idle rate saves up no burst",
    [0, [take("a", slow)], ["Held 0"]],
    [60_000, [take("b", slow), take("c", slow)], ["Held 0", "Waiting"]]
  )

  const renew = { _tag: "Renew", id: "b", lease: { token: "t", ttl: 200 } }
  script(
    "a permit lasts for a lease past its slot, or its renewal",
    [0, [take("a", { gap: 50 }), take("b", { gap: 50 }, 200)], ["Held 0", "Held 50"]],
    [249, [renew], ["Held 0"]],
    [448, [], []],
    [449, [renew], ["None", "Offer b"]]
  )

  const strict = { gap: 500, tolerance: 20 }
  script(
    "a start may be late by its tolerance and no more",
    [0, [..."abc"].map((id) => take(id, strict)), ["Held 0", "Booked 500", "Booked 1000"]],
    [520, [take("b", strict)], ["Held 0"]],
    [521, [take("b", strict)], ["Held 979"]]
  )

  script(
    "tokens count for their span, rounded up to a hundredth of it",
    [1, [take("a", spending(600)), release("a"), take("b", spending(401))], ["Held 0", "None", "Waiting"]],
    [59_599, [], []],
    [59_600, [take("b", spending(401))], ["Booked 1000"]]
  )

  script(
    "a settled call moves the next by the difference",
    [60_000, [take("a", spending(100)), take("b", spending(100))], ["Held 0", "Waiting"]],
    [60_100, [release("a", { tokens: 60 }), take("b", spending(100))], ["None", "Booked 500"]]
  )

  script(
    "a call of three times the limit costs three spans",
    [60_000, [take("a", spending(3000)), take("b", spending(1))], ["Held 0", "Waiting"]],
    [235_999, [], []],
    [236_000, [take("b", spending(1))], ["Booked 1000"]]
  )

  const four = [0, 1, 2, 3].map((id) => take(id, {}))
  script(
    "after a long hold, starts come back over five seconds",
    [0, [holdBack(60_000), four[0]], ["None", "Waiting"]],
    [58_999, [], []],
    [59_000, [], ["Offer 0"]],
    [60_000, four, ["Held 0", "Booked 500", "Booked 1000", "Waiting"]],
    [65_000, [4, 5].map((id) => take(id, {})), ["Held 0", "Held 0", "Offer 3"]]
  )

  script(
    "a hold that several callers report one after another still eases",
    [0, [holdBack(500), ...four], ["None", "Booked 500", "Booked 550", "Booked 600", "Booked 650"]],
    [5, [holdBack(500), ...four], ["None", "Booked 500", "Booked 550", "Booked 600", "Booked 650"]]
  )

  script("a ticket that needs nothing is held", [5, [{ ...take("a", {}), ticket: { id: "a", needs: [] } }], ["Held 0"]])
})

it.effect("calls of mixed sizes that settle for less use over 90% of the tokens, and no span holds too many", () =>
  Effect.gen(function* () {
    const [random, starts, takes] = [Random.make(1), [], new Map()]
    for (let id = 0; id < 600; id++) takes.set(`${id}`, take(id, spending(yield* random.nextIntBetween(5, 40))))
    const usageOf = (id) => Math.ceil(takes.get(id).ticket.needs[0].tokens.amount * 0.7)
    let asking = [...takes.keys()]
    for (let time = 60_000; starts.length < takes.size; time += 100) {
      const ended = starts.filter((start) => start.at > time - 1100 && start.at <= time - 1000)
      const outcome = yield* at(
        time,
        ...asking.map((id) => takes.get(id)),
        ...ended.map(({ id }) => release(id, { tokens: usageOf(id) }))
      )
      for (const [index, id] of asking.entries())
        if (outcome[index].startsWith("Held")) starts.push({ id, at: time + Number(outcome[index].slice(5)) })
      const offered = outcome.flatMap((line) => /^Offer (.*)/.exec(line)?.[1] ?? [])
      asking = [...asking.filter((_, index) => outcome[index].startsWith("Booked")), ...offered]
    }
    const usedIn = (from, until) =>
      starts.reduce((sum, start) => sum + (start.at >= from && start.at < until ? usageOf(start.id) : 0), 0)
    expect(Math.max(...starts.map((start) => usedIn(start.at, start.at + 60_000)))).toBeLessThanOrEqual(1000)
    expect(usedIn(60_000, 9 * 60_000) / 8).toBeGreaterThan(900)
  }).pipe(Effect.provide(MemoryStore.layer))
)
