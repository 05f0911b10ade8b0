import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { calls, done, key, member, open } from "./support.ts"

/** A colony whose writers have posted and sleep, and whose root waits for an approval. It then claims and cites the first note. */
const aged = async (writers, notesEach) => {
  const world = await open()
  const post = (name, index) => ["post", { channel: "main", body: `Note ${index} of ${name}.` }]
  const options = {
    maxAgents: writers + 1,
    root: { tools: { ask: { description: "Asks.", needsApproval: true, execute: () => "Go on." } } },
    members: Array.from({ length: writers }, (_, index) =>
      member(`w${index}`, { subscriptions: [{ tags: ["never"] }] })
    ),
    scripts: {
      root: [
        calls(["ask"]),
        calls(["query", { author: "w0", since: 0, limit: 1 }]),
        ({ replies: [{ events }] }) => calls(["claim", { event_id: events[0].id }], post("w0", 0)),
        calls(done())
      ],
      others: [
        ({ name }) => calls(...Array.from({ length: notesEach }, (_, index) => post(name, index))),
        calls(["idle"])
      ]
    }
  }
  const first = await world.colony(options).finish()
  const reads = { events: 0, length: 0 }
  const wrap = (store) => ({
    events: (...args) => Effect.tap(store.events(...args), (texts) => (reads.events += texts.length)),
    checkpointParts: (...args) =>
      Effect.tap(store.checkpointParts(...args), (texts) => (reads.length += texts.join("").length))
  })
  const colony = world.colony({ ...options, wrap })
  const [{ approvalId }] = first.agents[0].pendingApprovals
  const end = await (await colony.resume({ ...key, approvals: { root: [{ approvalId, approved: true }] } })).result
  return { end, reads, replies: colony.seenBy("root").at(-1).replies }
}

it("an old colony goes on, and knows its first notes, without reading them all", async () => {
  const [young, old] = [await aged(20, 30), await aged(20, 300)]
  for (const { end, reads, replies } of [young, old]) {
    expect([end.status, replies[0].granted, replies[1].duplicate_of > 0]).toEqual(["completed", true, true])
    expect(reads.events).toBeLessThan(200)
  }
  expect(old.end.channels[0].posts).toBe(6001)
  expect(old.reads.length).toBeLessThan(young.reads.length * 3)
})
