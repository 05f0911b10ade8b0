import { describe, expect, test } from "vitest"
import { agent, calls, cast, colonyOf, done, fallsAsleep, gate, journal, member, waitFor } from "./support.ts"

/** Plays the root's turns, and gives the replies to each. */
const replies = async (turns, options = {}) => {
  const colony = await colonyOf({ ...options, scripts: { root: turns, ...options.scripts } })
  const snapshot = await colony.finish()
  const seen = colony.seenBy("root").slice(1)
  return { colony, snapshot, turns: seen.map((view) => view.replies), errors: seen.map((view) => view.errors) }
}

const create = (name, purpose, more) => ["create_channel", { name, purpose, ...more }]
const post = (body, more) => ["post", { channel: "main", body, ...more }]
const texts = ({ events }) => events.map(({ text }) => text)

describe("channels", () => {
  test("a channel is listed with its purpose, tags and activity", async () => {
    const { turns } = await replies([
      calls(create("#Maps", "Where passages go", { tags: ["geo"] }), post("North.", { channel: "maps" }), [
        "list_channels"
      ])
    ])
    const [created, posted, { channels }] = turns[0]
    expect(created).toEqual({ created: true, name: "Maps" })
    expect(channels[0]).toEqual({
      name: "Maps",
      purpose: "Where passages go",
      tags: ["geo"],
      posts: 1,
      last_post_id: posted.id
    })
    expect(channels[1]).toMatchObject({ name: "main", posts: 0 })
  })

  test("a channel like another is created only with force, and a taken name never", async () => {
    const { snapshot, turns } = await replies([
      calls(
        create("findings", "What the scouts found"),
        create("finding", "Results"),
        create("results", "What scouts found"),
        create("finding", "Results", { force: true }),
        create("FINDINGS", "Again", { force: true })
      )
    ])
    expect(turns[0].map(({ created }) => created)).toEqual([true, false, false, true, false])
    expect(turns[0][1].similar.map(({ name }) => name)).toEqual(["findings"])
    expect(snapshot.channels.map(({ name }) => name).toSorted()).toEqual(["finding", "findings", "main"])
  })

  test("tags count toward a near match, against tags and against names", async () => {
    const { turns } = await replies([
      calls(
        create("fauna", "What lives here", { tags: ["bats", "insects"] }),
        create("wildlife", "Animals seen", { tags: ["Bat", "insect", "fish"] }),
        create("insects", "Small things"),
        create("creatures", "Anything that moves", { tags: ["fauna"] }),
        create("gear", "What to bring", { tags: ["rope", "lamps", "bats"] })
      )
    ])
    expect(turns[0].map(({ similar }) => similar?.[0].name)).toEqual([undefined, "fauna", "fauna", "fauna", undefined])
  })

  test("a merge joins history, and no cycle forms", async () => {
    const { errors, snapshot, turns } = await replies([
      calls(
        create("north", "Upper passages"),
        create("water", "Streams"),
        post("A ledge.", { channel: "north" }),
        ["merge_channels", { from: "north", to: "water" }],
        post("A pool.", { channel: "north" }),
        ["merge_channels", { from: "water", to: "north" }],
        ["query", { channel: "water", types: ["post"] }]
      )
    ])
    expect(turns[0][4].channel).toBe("water")
    expect([errors[0][5], turns[0][5]]).toEqual([true, expect.stringContaining("already one channel")])
    expect(texts(turns[0][6])).toEqual(["A pool.", "A ledge."])
    expect(snapshot.channels[0]).toMatchObject({ name: "water", aliases: ["north"], posts: 2 })
  })
})

describe("posts", () => {
  test("a repeated text is posted, and linked to the first", async () => {
    const { turns } = await replies([calls(post("Bats."), post("Bats."), ["query", { types: ["post"] }])])
    const [first, second, { events }] = turns[0]
    expect(first.duplicate_of).toBeUndefined()
    expect(second.duplicate_of).toBe(first.id)
    expect(events.map(({ id }) => id)).toEqual([second.id, first.id])
  })

  test("refs may cite any visible event", async () => {
    const { turns } = await replies([
      calls(["query", { types: ["spawned"] }]),
      ({ replies: [{ events }] }) => calls(post("Here.", { refs: [events[0].id] }), ["query", { limit: 1 }])
    ])
    expect(turns[1][1].events[0].refs).toEqual([turns[0][0].events[0].id])
  })

  test.each([
    [post("x", { channel: "mian" }), /no channel named "mian".*"main".*create_channel/],
    [post("x", { refs: [1] }), /no event 1 that you can see.*query/],
    [post("x", { to: "nobody" }), /no agent's name.*Leave `to` out/],
    [post("x".repeat(70_000)), /Nothing was posted.*64 KiB/],
    [["post", { body: "x" }], /channel/],
    [["query", { types: ["model.replied"] }], /Use one of: post/],
    [["query", { channel: "nowhere" }], /no channel named "nowhere"/],
    [["pin", { event_id: 1 }], /no event 1/],
    [["claim", { event_id: 99_999 }], /no event 99999/],
    [["subscribe", { tags: ["a"], remove: true }], /no such subscription/],
    [["merge_channels", { from: "main", to: "other" }], /no channel named "other"/],
    [["spawn", { role: "r", prompt: "p", model: "gpt" }], /no model named "gpt". Use one of: "scripted"/],
    [["spawn", { role: "r", prompt: "p", name: "root" }], /already named "root"/],
    [["spawn", { role: "r", prompt: " " }], /is empty/],
    [["retire_model", { model: "gpt" }], /no model named "gpt"/],
    [["idle"], /Nothing could wake you.*subscribe/]
  ])("a wrong call changes nothing, and is told what to do instead: %#", async (call, advice) => {
    const { errors, snapshot, turns } = await replies([calls(call)])
    expect([errors[0][0], turns[0][0]]).toEqual([true, expect.stringMatching(advice)])
    expect(snapshot).toMatchObject({ status: "completed", counts: { agents: 1, turns: 2 }, channels: [{ posts: 0 }] })
  })
})

describe("query", () => {
  test("filters by tag, id, claim and pin, and says when there is more", async () => {
    let ids
    const { turns } = await replies([
      calls(post("one", { tags: ["Job"] }), post("two", { tags: ["job"] }), post("three")),
      ({ replies: posted }) => {
        ids = posted.map(({ id }) => id)
        return calls(["claim", { event_id: ids[0] }], ["pin", { event_id: ids[2] }])
      },
      () =>
        calls(
          ["query", { tags: ["job"] }],
          ["query", { tags: ["job"], unclaimed: true }],
          ["query", { pinned: true }],
          ["query", { since_id: ids[0], limit: 1 }]
        )
    ])
    expect(turns[2].map(texts)).toEqual([["two", "one"], ["two"], ["three"], ["two"]])
    expect(turns[2].map(({ more }) => more)).toEqual([false, false, false, true])
    expect(turns[2][0].events[1].claimed_by).toEqual(["root"])
  })

  test("never shows a conversation", async () => {
    const { turns } = await replies(
      [calls(["subscribe", { types: ["done"] }], ["idle"]), calls(["query", { text: "xyzzy" }], ["query", {}])],
      { members: [member("a", { prompt: "xyzzy" })], scripts: { a: [{ text: "xyzzy", ...calls(done()) }] } }
    )
    expect(turns[1][0].events).toEqual([])
    expect(JSON.stringify(turns[1][1])).not.toContain("xyzzy")
    expect(turns[1][1].events.map(({ type }) => type).toSorted()).toEqual(["done", "idle", "spawned", "spawned"])
  })

  test("is bounded in count and size, and says how to read what it cut", async () => {
    const many = Array.from({ length: 60 }, (_, index) => post(`${index} ${"long ".repeat(2000)}`))
    const { turns } = await replies([
      calls(...many),
      calls(["query", { limit: 1000 }]),
      ({ replies: [{ events }] }) => calls(["query", { since_id: events[0].id - 1, limit: 1 }])
    ])
    expect(turns[1][0].events).toHaveLength(50)
    expect(JSON.stringify(turns[1][0]).length).toBeLessThan(80_000)
    expect(turns[1][0].events[0].text).toContain("cut; query with since_id")
    expect(texts(turns[2][0])).toEqual([many[59][1].body])
  })

  test("reads a summary that no one reply can hold, by following what each cut says", async () => {
    const summary = Array.from({ length: 30_000 }, (_, index) => index).join(" ")
    const pieces = []
    const root = ({ digest, replies: [reply], turn }) => {
      if (turn === 0) return calls(["subscribe", { types: ["done"] }], ["idle"])
      const { text } = digest[0] ?? reply.events[0]
      const [, piece = text, since, offset] =
        /(.*)… \[cut; query with since_id (\d+), limit 1 and offset (\d+)/.exec(text) ?? []
      pieces.push(piece)
      return calls(since ? ["query", { since_id: Number(since), limit: 1, offset: Number(offset) }] : done())
    }
    await (await colonyOf({ members: [member("a")], scripts: { root, a: [calls(done(summary))] } })).finish()
    expect(pieces.join("")).toBe(summary)
  })
})

describe("pins and claims", () => {
  test("full slots are listed, and unpin frees one", async () => {
    let ids
    const { snapshot, turns } = await replies(
      [
        calls(post("one"), post("two")),
        ({ replies: posted }) => {
          ids = posted.map(({ id }) => id)
          const [one, two] = ids.map((id) => ({ event_id: id }))
          return calls(["pin", one], ["pin", two], ["pin", { ...one, unpin: true }], ["pin", two])
        }
      ],
      { pinSlots: 1 }
    )
    expect(turns[1][1]).toContain(`full, with: ${ids[0]}`)
    expect(snapshot.pins).toEqual([{ eventId: ids[1], by: ["root"] }])
  })

  test("a held claim names its holders, can be joined, and is freed by complete", async () => {
    const joined = gate()
    let id
    const { colony, snapshot } = await replies(
      [
        calls(post("Job.", { tags: ["draft"] })),
        ({ replies: [posted] }) => calls(["claim", { event_id: (id = posted.id) }], post("Look.", { to: "a" })),
        () => joined.then(() => calls(["claim", { event_id: id, release: true }]))
      ],
      {
        members: [member("a", { subscriptions: [{ tags: ["never"] }] })],
        scripts: {
          a: ({ digest, replies: [first] }) =>
            digest.length > 0
              ? calls(["claim", { event_id: id }], ["claim", { event_id: id, join: true }])
              : first?.granted === false
                ? (joined.open(), calls(done()))
                : calls(["idle"])
        }
      }
    )
    expect(colony.seenBy("a").at(-1).replies).toMatchObject([
      { granted: false, holders: ["root"] },
      { granted: true, holders: ["root", "a"] }
    ])
    const released = (await journal(colony.swarm)).filter(({ type }) => type === "claim.released")
    expect(Object.fromEntries(released.map(({ holder, reason }) => [holder, reason]))).toEqual({
      root: "released",
      a: "freed"
    })
    expect(snapshot.claims).toEqual([])
  })

  test("a claim lapses on its timer, and wakes whoever asked to hear of it", async () => {
    const { colony, snapshot } = await replies(
      [
        calls(post("Job.")),
        ({ replies: [{ id }] }) => calls(["claim", { event_id: id }], ["subscribe", { types: ["released"] }], ["idle"])
      ],
      { claimTtl: 100 }
    )
    expect(colony.seenBy("root")[2].digest).toMatchObject([
      { type: "released", text: expect.stringMatching(/expired/) }
    ])
    expect(snapshot.reason).toBe("done")
  })
})

describe("models", () => {
  const manifest = { strengths: ["maps"], cautions: ["No poetry."], costClass: "cheap" }
  const spawn = (name, more) => ["spawn", { name, role: "scout", prompt: "Go.", ...more }]

  test("the pool is listed with its manifests", async () => {
    const small = { ...cast({}, { id: "small", provider: "acme" }), manifest }
    const { turns } = await replies([calls(["list_models"])], { tiers: { light: small } })
    expect(turns[0][0].models).toEqual([
      {
        name: "small",
        provider: "acme",
        strengths: ["maps"],
        cautions: ["No poetry."],
        cost_class: "cheap",
        tiers: ["light"],
        default: false,
        retired: false
      },
      expect.objectContaining({ name: "scripted", default: true })
    ])
  })

  test("a spec's model wins, then a pool model, then a tier, then the default", async () => {
    const [own, pooled, light] = ["own", "pooled", "light"].map((id) => cast({}, { id }))
    const { colony, snapshot } = await replies(
      [
        calls(
          spawn("b", { model: "named", tier: "light" }),
          spawn("c", { tier: "light" }),
          spawn("d", { tier: "heavy" })
        )
      ],
      { members: [member("a", { model: own, tier: "light" })], models: { named: pooled }, tiers: { light } }
    )
    expect(snapshot.agents.map(({ model, name, tier }) => [name, model, tier])).toEqual([
      ["root", "scripted", undefined],
      ["a", "own", "light"],
      ["b", "named", "light"],
      ["c", "light", "light"],
      ["d", "scripted", "heavy"]
    ])
    const heard = [own.seenBy("a"), pooled.seenBy("b"), light.seenBy("c"), colony.seenBy("d")]
    expect(heard.map(({ length }) => length)).toEqual([1, 1, 1, 1])
  })

  test("tier weights apply only when an agent spawns without choosing, and the draw is journaled", async () => {
    const { colony, snapshot } = await replies([calls(spawn("b"), spawn("c", { tier: "heavy" }))], {
      members: [member("a")],
      tierWeights: { light: 1, standard: 0 }
    })
    expect(snapshot.agents.map(({ tier }) => tier)).toEqual([undefined, undefined, "light", "heavy"])
    expect((await journal(colony.swarm)).filter(({ drawn }) => drawn)).toMatchObject([{ taskId: "b", tier: "light" }])
  })

  test("a retired model takes no new agent until it is restored, and those on it carry on", async () => {
    const retired = gate()
    const light = cast({ a: [() => retired.then(() => calls(post("Still here.")))] }, { id: "light" })
    const { errors, snapshot, turns } = await replies(
      [
        calls(["retire_model", { model: "light", reason: "Slow." }], spawn("b", { tier: "light" }), ["list_models"]),
        () => (
          retired.open(),
          calls(["retire_model", { model: "light", restore: true }], spawn("c", { tier: "light" }))
        )
      ],
      { members: [member("a", { tier: "light" })], tiers: { light } }
    )
    expect([errors[0][1], turns[0][1]]).toEqual([true, expect.stringMatching(/"light" is retired.*"scripted"/)])
    expect(turns[0][2].models[0]).toMatchObject({ retired: true, retired_because: "Slow." })
    expect(snapshot.agents.map(({ name }) => name)).toEqual(["root", "a", "c"])
    expect(agent(snapshot, "a")).toMatchObject({ status: "completed", turns: 2 })
  })

  test("an unnamed agent gets a name, and generatedNames forces one on agents' spawns alone", async () => {
    const free = await replies([calls(spawn(null), spawn("b"))])
    expect(free.turns[0].map(({ name }) => name)).toEqual([expect.stringMatching(/^[a-z]+-[a-z]+/), "b"])
    const forced = await replies([calls(spawn("b"))], { generatedNames: true, members: [member("a")] })
    expect(forced.snapshot.agents.map(({ name }) => name)).toEqual(["root", "a", forced.turns[0][0].name])
    expect(forced.turns[0][0].name).not.toBe("b")
  })

  test("maxAgents counts all that were ever spawned", async () => {
    const { turns } = await replies(
      [calls(["subscribe", { types: ["done"] }], spawn("a"), ["idle"]), calls(spawn("b"))],
      { maxAgents: 2 }
    )
    expect(turns[1][0]).toMatch(/2 agent.*maxAgents.*Do the work yourself/)
  })
})

test("a sleeper holds no slot", async () => {
  const colony = await colonyOf({
    concurrency: 1,
    members: [member("a")],
    scripts: { root: [calls(["subscribe", { types: ["done"] }], ["idle", { reason: "For a." }])] }
  })
  const run = await colony.start()
  await waitFor(colony.swarm, fallsAsleep("root"))
  expect(await run.result).toMatchObject({ status: "completed", reason: "done", counts: { turns: 3 } })
})
