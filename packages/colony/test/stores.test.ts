import { expect, test } from "vitest"
import { crashAtEveryCommit } from "../../../test-support/crashes.ts"
import { onEveryStore } from "../../../test-support/everyStore.ts"
import { calls, coloniesOn, done, gate, journal, key, member, never, open, statuses } from "./support.ts"

const post = (body, more) => ["post", { channel: "main", body, ...more }]

/** A root that spawns two scouts, and completes once it has heard both. */
const survey = {
  scripts: {
    root: ({ request, turn }) => {
      const scouts = ["a", "b"].map((name) => ["spawn", { name, role: "scout", prompt: "Look." }])
      if (turn === 0) return calls(["subscribe", { types: ["post"] }], ...scouts, ["idle"])
      const heard = JSON.stringify(request.messages).match(/Found \w/g)
      return heard.length < 2 ? calls(["idle"]) : calls(done(heard.toSorted().join()))
    },
    others: [({ name }) => calls(post(`Found ${name}`)), ({ replies }) => calls(["claim", { event_id: replies[0].id }])]
  }
}

test("a colony that crashes after any commit carries on by itself, and doubles nothing", async () => {
  const crashes = await crashAtEveryCommit(
    open,
    (world, wrap) => world.colony({ ...survey, wrap }).finish(),
    async (world) => {
      const second = world.colony(survey)
      const snapshot = await (await second.resume(key)).result
      expect(snapshot).toMatchObject({ reason: "done", output: "Found a,Found b", counts: { agents: 3 }, claims: [] })
      expect(snapshot.channels[0].posts).toBe(2)
    }
  )
  expect(crashes).toBeGreaterThanOrEqual(5)
})

test("an uncertain call of a user's tool needs a person, and only for that member", async () => {
  const [world, inside] = [await open(), gate()]
  const options = (execute) => ({
    tools: { dig: { description: "", execute } },
    members: [member("a")],
    scripts: { a: [calls(["dig"])] }
  })
  const first = world.colony(options(() => (inside.open(), never())))
  await first.start()
  await inside
  await first.close()
  const second = world.colony(options(() => "dug"))
  const held = await (await second.resume(key)).result
  expect([held.status, statuses(held)]).toEqual(["suspended", { root: "completed", a: "needs_reconciliation" }])
  const retryToolCallIds = { a: held.agents[1].uncertainCalls.map(({ toolCallId }) => toolCallId) }
  expect((await (await second.resume({ ...key, retryToolCallIds })).result).reason).toBe("done")
})

test("a gated tool suspends the colony until it is approved", async () => {
  const colony = (await open()).colony({
    tools: { dig: { description: "", needsApproval: true, execute: () => "dug" } },
    scripts: { root: [calls(["dig"]), ({ replies }) => calls(done(replies[0]))] }
  })
  const [{ approvalId }] = (await colony.finish()).agents[0].pendingApprovals
  const run = await colony.resume({ ...key, approvals: { root: [{ approvalId, approved: true }] } })
  expect((await run.result).output).toBe("dug")
})

const notes = [
  "The river cave floods in spring",
  "A river, a river, and a river",
  "洞窟の奥に地下の川がある",
  "Подземная РЕКА замёрзла",
  "نهر تحت الأرض",
  "La rivière déborde \u0000 \ud800",
  "แม่น้ำใต้ดิน",
  "Bats 🦇"
]

const searches = {
  river: [1, 0],
  "river cave": [0, 1],
  flood: [0],
  地下: [2],
  川: [2],
  река: [3],
  نهر: [4],
  RIVIERE: [5],
  ใต้ดิน: [6],
  "🦇": [7],
  '" OR * -': []
}

onEveryStore((layer) => {
  test("search gives the same answers in any script, also in a process that takes the run over", async () => {
    const [world, posted] = [await coloniesOn(layer)(), gate()]
    const ask = calls(...Object.keys(searches).map((text) => ["query", { text }]))
    const first = world.colony({
      scripts: { root: [calls(...notes.map((note) => post(note))), ask, () => (posted.open(), never())] }
    })
    await first.start()
    await posted
    await first.close()
    const second = world.colony({ scripts: { root: [null, null, ask] } })
    await (
      await second.resume(key)
    ).result
    for (const { replies } of [first.seenBy("root")[2], second.seenBy("root")[1]]) {
      expect(replies.map(({ events }) => events.map(({ text }) => notes.indexOf(text)))).toEqual(
        Object.values(searches)
      )
    }
  })

  test("a colony runs to its end", async () => {
    const colony = (await coloniesOn(layer)()).colony(survey)
    expect((await colony.finish()).output).toBe("Found a,Found b")
    expect((await journal(colony.swarm)).filter(({ type }) => type === "channel.posted")).toHaveLength(2)
  })
})

test.each([
  ["Mapped by hand.", "Mapped by hand."],
  [{ rooms: 3 }, { rooms: 3 }],
  [{ summary: "Edited.", output: 7 }, 7]
])("a fork that gives the root the output %j shows it", async (output, shown) => {
  const colony = (await open()).colony({})
  await colony.finish()
  const fork = await colony.swarm.fork(key, { edits: { root: { output } } })
  await fork.result
  expect(await (await colony.attach(fork)).result).toMatchObject({ status: "completed", output: shown })
})
