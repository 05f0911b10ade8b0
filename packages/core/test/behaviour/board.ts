import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import {
  ask,
  call,
  entry,
  gate,
  journal,
  key,
  never,
  outputOf,
  rejection,
  resultsIn,
  textOf,
  waitFor
} from "../support.ts"

const calls = (...list) => ({ toolCalls: list.map(([name, args]) => ({ name, arguments: args })) })
const said = (request) => resultsIn(request).map(({ text }) => text)

/** Plays each prompt its own list of replies, and then ends it. */
const byPrompt = (replies) => (request) =>
  replies[textOf(request.messages[0].content).split("\n")[0]]?.shift() ?? "done"
const lastRequestOf = (swarm, prompt) =>
  swarm.requests.findLast(({ messages }) => textOf(messages[0].content).startsWith(prompt))
const task = (id, more) => ({ id, agent: "a", prompt: id, ...more })

export const board = (open) => {
  it("posts to the task's channel under the engine's author, and links a repeat to the first", async () => {
    const note = {
      text: "lead",
      kind: "result",
      data: '{"n":1}',
      tags: ["x"],
      refs: null
    }
    const forged = call("blackboard_post", { ...note, author: "forged", channel: "other" })
    const swarm = (await open()).swarm({
      agents: { a: { blackboard: { post: true } } },
      script: byPrompt({
        one: [forged, call("blackboard_post", note)],
        two: [call("blackboard_post", { text: "lead" })]
      })
    })
    await swarm.finish([task("one"), task("two", { after: ["one"], member: "scout" })])
    const [first, second] = await swarm.readChannel(key, "main")
    const { sequence } = (await journal(swarm)).find(({ type }) => type === "channel.posted")
    expect(first).toEqual({
      id: sequence,
      channel: "main",
      author: "one",
      taskId: "one",
      text: "lead",
      kind: "result",
      data: { n: 1 },
      tags: ["x"],
      refs: [],
      timestamp: expect.any(Number)
    })
    expect(second).toMatchObject({ author: "scout", duplicateOf: sequence })
    expect(said(lastRequestOf(swarm, "two"))).toEqual([`{"id":${second.id},"duplicateOf":${sequence}}`])
  })

  it("offers only the granted tools, with schemas that suit strict providers", async () => {
    const swarm = (await open()).swarm({
      agents: { a: { blackboard: { read: "group", post: true, claims: true } } },
      script: () => "ok"
    })
    await swarm.finish([
      task("all"),
      task("reader", { after: ["all"], blackboard: { read: ["x"], post: false, claims: false } })
    ])
    expect(swarm.requests.map(({ tools }) => tools.map(({ name }) => name))).toEqual([
      ["blackboard_read", "blackboard_post", "claim_take", "claim_release"],
      ["blackboard_read"]
    ])
    for (const { parameters } of swarm.requests[0].tools) {
      expect(parameters).toMatchObject({
        type: "object",
        additionalProperties: false,
        required: Object.keys(parameters.properties)
      })
      for (const property of Object.values(parameters.properties)) expect(property.type ?? property.anyOf).toBeDefined()
    }
  })

  it("reads in pages, and neither reads nor cites outside its grant", async () => {
    const seed = {
      execute: (_, { post }) =>
        ["a", "b", "c"].forEach((text) => post({ channel: "g", text })) ?? post({ channel: "secret", text: "s" })
    }
    const script = (request) => {
      if (request.messages.length === 1) return call("blackboard_read", { channel: null, after: null, limit: 2 })
      if (request.messages.length > 3) return "done"
      const { last } = JSON.parse(said(request)[0])
      return calls(
        ["blackboard_read", { after: last }],
        ["blackboard_read", { channel: "secret" }],
        ["blackboard_post", { text: "t", refs: [last + 2] }],
        ["blackboard_post", { text: "t", refs: [last] }]
      )
    }
    const swarm = (await open()).swarm({
      agents: { a: { blackboard: { read: "group", post: true } } },
      reducers: { seed },
      script
    })
    await swarm.finish([{ id: "seed", reducer: "seed" }, task("t", { group: "g", dependsOn: ["seed"] })])
    expect(JSON.parse(said(swarm.requests[1])[0])).toMatchObject({
      notes: [{ text: "a", author: "seed" }, { text: "b" }],
      more: 1
    })
    const [rest, secret, badRef, goodRef] = resultsIn(swarm.requests[2])
    expect(JSON.parse(rest.text).notes[0].text).toBe("c")
    expect([secret, badRef, goodRef.isError]).toEqual([
      { isError: true, text: 'You may not read "secret". You may read: "g".' },
      { isError: true, text: expect.stringContaining("no note") },
      false
    ])
  })

  it("explains bad JSON, a note past 64 KiB and each limit to the model, and posts nothing for them", async () => {
    const posts = [
      { text: "t", data: "{oops" },
      { text: "é".repeat(33_000) },
      { text: "x".repeat(40_001) },
      { text: "1", kind: "result" },
      { text: "2", kind: "result" },
      { text: "3" },
      { text: "4" }
    ]
    const swarm = (await open()).swarm({
      agents: {
        a: { blackboard: { post: true, limits: { noteLength: 40_000, resultsPerTask: 1, notesPerAuthor: 2 } } }
      },
      script: [calls(...posts.map((note) => ["blackboard_post", note])), "done"]
    })
    await swarm.finish(ask)
    const replies = [
      /must be JSON text/,
      /limit is 64 KiB/,
      /limit is 40,000/,
      /"id"/,
      /kind "result"/,
      /"id"/,
      /your 2 note/
    ]
    expect(said(swarm.requests[1])).toEqual(replies.map((reply) => expect.stringMatching(reply)))
    expect((await swarm.readChannel(key, "main")).map(({ text }) => text)).toEqual(["1", "3"])
  })

  it("stores a post with its receipt, so a crash right after it doubles nothing", async () => {
    const world = await open()
    const agents = { a: { blackboard: { post: true } } }
    const commits = []
    const dying = (store) => ({
      commit: (run, commit) =>
        Effect.tap(store.commit(run, commit), () => {
          commits.push(commit.events.map(({ data }) => JSON.parse(data).type))
          return commits.at(-1).includes("channel.posted") ? Effect.die(new Error("crash")) : Effect.void
        })
    })
    await rejection(
      world
        .swarm({ agents, wrap: dying, script: [call("blackboard_post", { text: "once" })] })
        .finish([{ ...ask[0], replay: "safe" }])
    )
    expect(commits.at(-1)).toEqual(["model.replied", "channel.posted", "tool.finished"])
    const second = world.swarm({ agents, script: ["done"] })
    expect([(await second.carryOn()).run.status, (await second.readChannel(key, "main")).length]).toEqual([
      "completed",
      1
    ])
  })

  it("lets applications post and read from anywhere, and reducers read in pages", async () => {
    const world = await open()
    const posted = gate()
    const read = {
      execute: async (_, { readChannel }) =>
        (await readChannel("main", await posted, 1)).map(({ author, text }) => [author, text])
    }
    const swarm = world.swarm({ reducers: { read } })
    const run = await swarm.run({ ...key, tasks: [{ id: "t", reducer: "read" }] })
    const elsewhere = world.swarm({ name: "other" })
    const { id } = await elsewhere.post(key, { text: "first", data: new Uint8Array([1]) }, { requestId: "p" })
    expect(await swarm.post(key, { text: "first", data: new Uint8Array([1]) }, { requestId: "p" })).toEqual({
      status: "accepted",
      id
    })
    await swarm.post(key, { text: "second", refs: [id] }, { by: "ops" })
    await swarm.post(key, { text: "third" })
    expect((await rejection(swarm.post(key, { text: "x", refs: [1] })))._tag).toBe("RequestRefused")
    posted.open(id)
    expect(outputOf(await run.result, "t")).toEqual([["ops", "second"]])
    expect(await elsewhere.readChannel(key, "main", 0, 1)).toMatchObject([
      { id, author: "application", data: new Uint8Array([1]) }
    ])
  })

  it("stores a reducer's posts only with its output", async () => {
    const execute = (_, { attempt, post }) => {
      post({ text: "same" })
      post({ text: "same" })
      if (attempt === 1) throw new Error("after posting")
    }
    const swarm = (await open()).swarm({ reducers: { r: { execute } } })
    await swarm.finish([{ id: "t", reducer: "r", group: "g", retry: { attempts: 2, delay: 0 } }])
    const notes = await swarm.readChannel(key, "g")
    expect(notes.map(({ duplicateOf }) => duplicateOf)).toEqual([undefined, notes[0].id])
  })

  it("takes, refuses, joins and releases claims, for members who outlive a task", async () => {
    const take = (claim, join = null) => ["claim_take", { key: claim, join }]
    const swarm = (await open()).swarm({
      agents: { a: { blackboard: { claims: true } } },
      reducers: {
        offer: { execute: (_, context) => context.offerClaims("main", ["x", "y", "z"]) },
        look: { execute: (_, context) => context.readClaims("main") }
      },
      script: byPrompt({
        one: [calls(take("x"), take("y"))],
        two: [calls(take("x"), take("w"), take("x", true), ["claim_release", { key: "y" }])],
        three: [call("claim_release", { key: "y" })]
      })
    })
    const snapshot = await swarm.finish([
      { id: "offer", reducer: "offer" },
      task("one", { member: "first", after: ["offer"] }),
      task("two", { after: ["one"] }),
      task("three", { member: "first", after: ["two"] }),
      { id: "look", reducer: "look", after: ["three"] }
    ])
    expect(said(lastRequestOf(swarm, "two"))).toEqual([
      '"x" is held by "first". Still free: "z". To work on it too, set join.',
      '"w" is not on offer. Still free: "z".',
      'You hold "x", with "first".',
      'You do not hold "y". You hold: "x".'
    ])
    expect(outputOf(snapshot, "look")).toEqual({ held: [{ key: "x", holders: ["first", "two"] }], free: ["y", "z"] })
    expect((await swarm.readClaims(key, "main")).held).toEqual([])
  })

  it("frees the claims of the holders that a reducer names, each once", async () => {
    const free = (_, { freeClaims }) => [["one"], ["one", "two"], []].forEach((holders) => freeClaims("main", holders))
    const swarm = (await open()).swarm({
      agents: { a: { blackboard: { claims: true } } },
      reducers: { free: { execute: free }, look: { execute: (_, { readClaims }) => readClaims("main") } },
      script: ({ messages }) => (messages.length === 1 ? call("claim_take", { key: "x", join: true }) : "ok")
    })
    const holders = ["one", "two", "three"]
    const snapshot = await swarm.finish([
      ...holders.map((id) => task(id)),
      { id: "free", reducer: "free", after: holders },
      { id: "look", reducer: "look", after: ["free"] }
    ])
    expect(outputOf(snapshot, "look").held).toEqual([{ key: "x", holders: ["three"] }])
    expect((await journal(swarm)).filter(({ type }) => type === "claim.released")).toHaveLength(3)
  })

  it("lets a claim expire on a durable timer", async () => {
    const script = (_, index) => (index === 0 ? call("claim_take", { key: "x" }) : never())
    const swarm = (await open()).swarm({ agents: { a: { blackboard: { claims: { ttl: 30 } } } }, script })
    await swarm.run({ ...key, tasks: ask })
    expect(await waitFor(swarm, "claim.released")).toMatchObject({ key: "x", holder: "t", reason: "expired" })
  })

  it("holds a nested agent to its task's grant", async () => {
    const poster = { blackboard: { post: true } }
    const swarm = (await open()).swarm({
      reducers: { r: { execute: (_, { runAgent }) => runAgent(poster, { prompt: "" }) } },
      script: [calls(["blackboard_post", { text: "1" }], ["blackboard_post", { text: "2" }]), "done"]
    })
    await swarm.finish([{ id: "t", reducer: "r", blackboard: { limits: { notes: 1 } } }])
    expect(await swarm.readChannel(key, "main")).toMatchObject([{ text: "1" }])
  })

  it("holds a cohort to its own concurrency and budget", async () => {
    const cohort = { id: "c", concurrency: 1, budget: { modelCalls: 2 } }
    const swarm = (await open()).swarm({ agents: { a: {}, b: {} }, onBudget: "suspend", script: () => "ok" })
    const snapshot = await swarm.finish([
      task("1", { cohort }),
      task("2", { cohort, agent: "b" }),
      task("3", { cohort }),
      task("free")
    ])
    expect(entry(snapshot, "3")).toMatchObject({ status: "failed", error: { budget: "cohort" } })
    const order = (await journal(swarm)).filter(
      ({ taskId, type }) => /^task\.(started|completed)/.test(type) && taskId !== "free"
    )
    expect(order.map(({ taskId }) => taskId).join("")).toBe("11223")
  })
}
