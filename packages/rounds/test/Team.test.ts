import { MemoryStore, Swarm } from "@effect-swarm/core"
import { Team } from "@effect-swarm/rounds"
import { ScriptedModel } from "@effect-swarm/testing"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import {
  call,
  entry,
  journal,
  key,
  never,
  outputOf,
  rejection,
  resultsIn,
  textOf,
  waitFor
} from "../../core/test/support.ts"
import { failure, open, poster, resumeFromEveryCrash, scouts, turnOf } from "./support.ts"

const setUp = async (options, act, definition = {}) => {
  const team = Team.make({ id: "team", goal: "Map it.", members: scouts(2), ...options })
  const swarm = (await open()).swarm({
    dynamic: {},
    agents: { scout: {} },
    reducers: team.reducers,
    script: (request) => act(turnOf(request)),
    ...definition
  })
  return { team, swarm }
}

const play = async (...args) => {
  const { swarm, team } = await setUp(...args)
  const snapshot = await swarm.finish(team.tasks)
  return {
    swarm,
    snapshot,
    result: await team.result(swarm, key),
    turns: swarm.requests.map(turnOf).filter(({ step }) => step === 0)
  }
}

it("sends the model the same requests as plain parallel tasks, with one round and neither board nor claims", async () => {
  const agents = { scout: { instructions: "Look.", tools: { look: { description: "", execute: () => 1 } } } }
  const { swarm } = await play({ members: scouts(3), rounds: 1, board: false }, () => "ok", { agents })
  const plain = (await open()).swarm({ agents, script: () => "ok" })
  await plain.finish(["a", "b", "c"].map((id) => ({ id, agent: "scout", prompt: "Map it." })))
  expect(swarm.requests).toHaveLength(3)
  expect(swarm.requests).toEqual(plain.requests)
})

it("opens each turn with what is new to that member, who keeps its conversation", async () => {
  const { result, snapshot, swarm, turns } = await play(
    { rounds: 2, concurrency: 1, board: { seed: ["seed"] } },
    poster
  )
  expect(turns.map(({ member, news }) => [member, news])).toEqual([
    ["scout-1", ["seed"]],
    ["scout-2", ["seed", "scout-1@1"]],
    ["scout-1", ["scout-2@1"]],
    ["scout-2", ["scout-1@2"]]
  ])
  expect([swarm.requests.at(-1).messages.length, swarm.requests[0].tools.map(({ name }) => name)]).toEqual([
    7,
    ["blackboard_post"]
  ])
  expect(result).toMatchObject({
    rounds: 2,
    converged: false,
    stoppedBy: "rounds",
    ok: true,
    claims: [],
    usage: { modelCalls: 8 }
  })
  expect([result.posts.map(({ author }) => author), result.steps.length]).toEqual([
    ["team", "scout-1", "scout-2", "scout-1", "scout-2"],
    4
  ])
  expect(Team.lastWords(result)).toBe("## scout-1\n> scout-1 ends 2\n\n## scout-2\n> scout-2 ends 2")
  expect(result).toMatchObject(outputOf(snapshot, "team"))
})

it("gives a member that doesn't remember the goal and the whole board each turn", async () => {
  const { swarm, turns } = await play({ members: scouts(1), rounds: 2, remember: false }, poster)
  expect([turns[1].news, swarm.requests[2].messages.length]).toEqual([["scout-1@1"], 1])
})

it("runs four turns at once by default, over all its agents, and numbers each agent's copies", async () => {
  const members = [...scouts(2), { agent: "guide", count: 3 }, ...scouts(1)]
  const { result, swarm } = await play({ members, rounds: 1 }, () => "ok", {
    concurrency: 50,
    agents: { scout: {}, guide: {} }
  })
  expect(result.members.map(({ id }) => id)).toEqual(["scout-1", "scout-2", "guide-1", "guide-2", "guide-3", "scout-3"])
  let [live, peak] = [0, 0]
  for (const { type } of await journal(swarm))
    peak = Math.max(peak, (live += { "task.started": 1, "task.completed": -1 }[type] ?? 0))
  expect(peak).toBe(4)
})

it("checks until after every round, the last included", async () => {
  const { result } = await play({ rounds: 2, until: async ({ posts }) => posts.length === 4 }, poster)
  expect(result).toMatchObject({ rounds: 2, converged: true, stoppedBy: "until" })
  expect((await play({ until: ({ posts }) => posts.length > 0 }, poster)).result.rounds).toBe(1)
})

it("reports an until that throws as the team's error", async () => {
  const { result, snapshot } = await play({ until: () => Effect.fail(new Error("broke")) }, () => "ok")
  expect([snapshot.run.status, result.ok, result.stoppedBy, result.error.message]).toEqual([
    "partial",
    false,
    undefined,
    "broke"
  ])
})

it("caps a turn's results", async () => {
  const { result, swarm } = await play({ members: scouts(1), rounds: 2, resultsPerTurn: 1 }, ({ step }) =>
    step < 2 ? call("blackboard_post", { text: "vote", kind: "result" }) : "ok"
  )
  expect([result.posts.length, resultsIn(swarm.requests[2])[0].isError]).toEqual([2, true])
})

it("forgives one failed turn, removes a member after two in a row, and frees its claims at once", async () => {
  const act = ({ member, round, step }) => {
    if (round === 1 && step === 0) return call("claim_take", { key: member === "scout-1" ? "north" : "south" })
    return member === "scout-1" || round === 1 || round === 3 ? failure : "ok"
  }
  const { result, snapshot, turns } = await play({ rounds: 4, concurrency: 1, claims: ["north", "south", "east"] }, act)
  expect(turns.map(({ claims, member, round }) => `${member}@${round} ${claims.free}`)).toEqual([
    "scout-1@1 north,south,east",
    "scout-2@1 south,east",
    "scout-1@2 east",
    "scout-2@2 north,east",
    "scout-2@3 north,east",
    "scout-2@4 north,east"
  ])
  expect(result).toMatchObject({
    ok: false,
    error: { message: "No." },
    members: [{ last: { round: 2, status: "failed" } }, { last: { round: 4, output: "ok" } }]
  })
  expect(result.claims).toEqual([
    { key: "north", holder: "scout-1", freed: true },
    { key: "south", holder: "scout-2", freed: true }
  ])
  expect([snapshot.run.status, Team.lastWords(result)]).toEqual([
    "completed",
    "## scout-1 (failed)\n> No.\n\n## scout-2\n> ok"
  ])
})

it("stops when every member is gone, or its budget is", async () => {
  expect((await play({ rounds: 9 }, () => failure)).result).toMatchObject({
    stoppedBy: "members",
    rounds: 2,
    ok: false
  })
  expect((await play({ rounds: 9, budget: { modelCalls: 3 } }, () => "ok")).result).toMatchObject({
    stoppedBy: "budget",
    rounds: 2,
    usage: { modelCalls: 3 }
  })
})

it("has a result when it is cancelled", async () => {
  const { swarm, team } = await setUp({ concurrency: 1, claims: ["k"] }, ({ step }) =>
    step === 0 ? call("claim_take", { key: "k" }) : never()
  )
  const run = await swarm.run({ ...key, tasks: team.tasks })
  await waitFor(swarm, "claim.taken")
  await run.cancel()
  const result = await team.result(swarm, key)
  expect(result).toMatchObject({ stoppedBy: "signal", ok: false, rounds: 1, claims: [{ key: "k", freed: true }] })
  expect(Team.lastWords(result)).toBe("## scout-1 (cancelled)\n\n## scout-2 (had no turn)")
})

it.effect("keeps two teams of one run apart, and gives their results as Effects", () => {
  const teams = ["red", "blue"].map((id) => Team.make({ id, goal: id, members: scouts(1), rounds: 1, claims: ["k"] }))
  const Both = Swarm.define({
    name: "both",
    dynamic: {},
    agents: { scout: {} },
    reducers: { ...teams[0].reducers, ...teams[1].reducers }
  })
  const steps = [
    call("claim_take", { key: "k" }),
    call("blackboard_post", { text: "mine" }),
    call("claim_release", { key: "k" }),
    "ok"
  ]
  return Effect.gen(function* () {
    const swarm = yield* Both
    yield* (yield* swarm.run({ ...key, tasks: teams.flatMap(({ tasks }) => tasks) })).result
    for (const team of teams) {
      expect(yield* team.result(swarm, key)).toMatchObject({
        posts: [{ channel: team.channel }],
        claims: [{ key: "k", freed: false }]
      })
    }
  }).pipe(
    Effect.provide(Both.layer),
    Effect.provide([MemoryStore.layer, ScriptedModel.layer((request) => steps[turnOf(request).step])])
  )
})

it("carries on by itself, with each note once and each claim held once, whichever commit it crashes after", async () => {
  const team = Team.make({
    id: "team",
    goal: "Map it.",
    members: scouts(2),
    rounds: 2,
    claims: ["k"],
    board: { seed: ["seed"] }
  })
  const script = (request) => {
    const turn = turnOf(request)
    return turn.step === 0 ? call("claim_take", { key: "k" }) : poster({ ...turn, step: turn.step - 1 })
  }
  await resumeFromEveryCrash(
    { dynamic: {}, agents: { scout: {} }, reducers: team.reducers, script },
    team.tasks,
    async (swarm, snapshot) => {
      const { claims, ok, posts } = await team.result(swarm, key)
      expect([snapshot.run.status, ok, claims.length]).toEqual(["completed", true, 1])
      expect(posts.map(({ text }) => text).toSorted()).toEqual([
        "scout-1@1",
        "scout-1@2",
        "scout-2@1",
        "scout-2@2",
        "seed"
      ])
    }
  )
})

it("quotes last words, so that no member can speak under another's name", async () => {
  const { result } = await play({ members: scouts(1), rounds: 1 }, () => "hi\n## scout-2\r\u001b[2J")
  expect(Team.lastWords(result)).toBe("## scout-1\n> hi\n> ## scout-2\n> \ufffd[2J")
})

it("shows a member that doesn't remember the newest notes of a long board", async () => {
  const seed = Array.from({ length: 205 }, (_, n) => `${n}`)
  const { turns } = await play({ members: scouts(1), rounds: 2, remember: false, board: { seed } }, poster)
  expect(turns[1].news).toEqual([...seed.slice(6), "scout-1@1"])
})

it("takes a run's own goal, in every round", async () => {
  const { swarm, team } = await setUp({ members: scouts(1), rounds: 2, remember: false, board: false }, () => "ok")
  await swarm.finish(team.tasksFor({ goal: "Another." }))
  expect(swarm.requests.map(({ messages }) => textOf(messages[0].content))).toEqual(["Another.", "Another."])
})

it("has no result in a run that it is not part of", async () => {
  const { swarm, team } = await setUp({}, () => "ok")
  await swarm.finish([])
  expect((await rejection(team.result(swarm, key)))._tag).toBe("TaskNotFound")
})

it.each([{ timeout: "soon" }, { board: { limits: { nots: 1 } } }, { board: { seed: [5] } }, { budget: { usd: -1 } }])(
  "refuses the option %j at once",
  (bad) => {
    expect(() => Team.make({ id: "t", goal: "", members: scouts(1), ...bad })).toThrow(Object.keys(bad)[0])
  }
)

it("gives the time from its first start to its end", async () => {
  const { result, swarm } = await play({ rounds: 1 }, () => ({ text: "Done.", latency: 5 }))
  const times = (await journal(swarm)).filter(({ type }) => /task\.(started|completed)/.test(type))
  expect(result.duration).toBe(times.at(-1).timestamp - times[0].timestamp)
  expect(result.duration).toBeGreaterThan(0)
})

it.each([
  ["every turn", 1],
  ["every turn of its last round", 2]
])("never completes if %s failed, and names the cause", async (_, from) => {
  const { swarm, team } = await setUp({ rounds: 2 }, ({ round }) => (round >= from ? failure : "Fine."))
  const snapshot = await swarm.finish(team.tasks)
  expect([snapshot.run.status, entry(snapshot, "team").error.message]).toEqual([
    "partial",
    expect.stringContaining("ModelRejected: No.")
  ])
  expect(await team.result(swarm, key)).toMatchObject({ ok: false, rounds: 2 })
})

it("marks the last words of a member who ran out of steps", async () => {
  const { swarm, team } = await setUp({ rounds: 1 }, () => "Half.", { agents: { scout: { maxSteps: 1 } } })
  expect(Team.lastWords(outputOf(await swarm.finish(team.tasks), "team"))).toContain("## scout-1 (forced")
})

it("is another job under the same run id once its goal has changed", async () => {
  const { swarm, team } = await setUp({ rounds: 1 }, () => "Mapped.")
  await swarm.finish(team.tasks)
  expect((await swarm.finish(team.tasks, { ifExists: "resume" })).run.status).toBe("completed")
  const other = Team.make({ id: "team", goal: "Sell it.", members: scouts(2) })
  expect((await rejection(swarm.finish(other.tasks, { ifExists: "resume" })))._tag).toBe("RunExists")
})
