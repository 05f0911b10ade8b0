import { ModelRejected, Swarm } from "@effect-swarm/core"
import { Rounds } from "@effect-swarm/rounds"
import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { call, entry, key, outputOf, statuses, textOf } from "../../core/test/support.ts"
import { resumeFromEveryCrash, open } from "./support.ts"

const group = (prompt, count = 1, agent = "a") => ({ agent, count, prompt })
const echo = ({ messages }) => {
  const prompt = textOf(messages[0].content)
  return prompt === "fail" ? { error: new ModelRejected({ message: "No." }) } : `did ${prompt}`
}

const play = async (options, definition = {}) => {
  const rounds = Rounds.make({ id: "search", maxRounds: 3, initial: { first: group("start") }, ...options })
  const swarm = (await open()).swarm({
    dynamic: {},
    agents: { a: {}, admin: {} },
    reducers: rounds.reducers,
    script: echo,
    ...definition
  })
  const snapshot = await swarm.finish(rounds.tasks)
  return { swarm, snapshot, result: Swarm.outputOf(snapshot, "search", "search") }
}

it("hands each round to consolidate however its tasks ended, and a failure doesn't make the run partial", async () => {
  const seen = []
  const { result, snapshot } = await play({
    initial: { good: group("look", 2), bad: group("fail") },
    consolidate: async ({ context: _context, ...round }) =>
      seen.push(round) === 1
        ? { groups: { next: group(round.groups.good[0].output) } }
        : { stop: true, summary: "found" }
  })
  expect(snapshot.run.status).toBe("completed")
  expect(result).toEqual({ rounds: seen, stoppedBy: "stop", summary: "found" })
  expect(seen).toMatchObject([
    {
      round: 1,
      groups: { good: [{ output: "did look" }, { output: "did look" }], bad: [] },
      failures: [{ group: "bad", error: { message: "No." } }]
    },
    { round: 2, groups: { next: [{ taskId: "search/2/next-1", output: "did did look" }] }, failures: [] }
  ])
})

it.each([
  [{ groups: {} }, "noGroups", 1],
  [{ groups: { g: group("x", 0) } }, "noGroups", 1],
  [{ groups: { g: group("x") } }, "maxRounds", 3]
])("says how it ended after the decision %j", async (decision, stoppedBy, rounds) => {
  const { result } = await play({ consolidate: () => decision })
  expect([result.stoppedBy, result.rounds.length]).toEqual([stoppedBy, rounds])
})

it("plays 200 rounds with no spawn depth", async () => {
  const { result } = await play(
    { maxRounds: 200, consolidate: () => ({ groups: { g: group("x") } }) },
    { dynamic: { maxSpawnDepth: 0 } }
  )
  expect(result.rounds).toHaveLength(200)
})

it.each([
  ["an agent that is not allowed", () => ({ groups: { g: group("x", 1, "admin") } }), '"admin" is not among'],
  ["more tasks than the run may have", () => ({ groups: { g: group("x", 50) } }), "maxTasks is 20"],
  [
    "such an agent under the name __proto__",
    () => JSON.parse('{"groups":{"__proto__":{"agent":"admin","count":1,"prompt":""}}}'),
    '"admin" is not among'
  ],
  ["a team's channel as a group", () => ({ groups: { "team/x": group("x") } }), "only a team's"],
  ["an absurd count", () => ({ groups: { g: group("x", 1e12) } }), "a run may have 200000"],
  ["something else", () => ({ groups: [{ count: "2" }] }), "must be { groups }"],
  ["a throw", () => Effect.fail(new Error("broke")), "broke"]
])("keeps the earlier rounds when consolidate gives %s", async (_, consolidate, problem) => {
  const { result, snapshot } = await play({ consolidate }, { dynamic: { maxTasks: 20 } })
  expect(result).toMatchObject({
    stoppedBy: "error",
    rounds: [{ groups: { first: [{ output: "did start" }] } }],
    error: { message: expect.stringContaining(problem) }
  })
  expect(snapshot.run.status).toBe("partial")
})

it("lets a decision name the agents on the allow-list, and any name for a group", async () => {
  const groups = JSON.parse(
    JSON.stringify({ "a/b": group("x", 1, "admin") }).replace(
      "{",
      `{"__proto__":${JSON.stringify(group("y", 1, "admin"))},`
    )
  )
  const { result } = await play({ agents: ["admin"], maxRounds: 2, consolidate: () => ({ groups }) })
  expect(Object.keys(result.rounds[1].groups)).toEqual(["__proto__", "a/b"])
})

it("gives consolidate decoded outputs, and keeps them in the result as they are stored", async () => {
  const consolidate = ({ groups }) => ({ stop: true, summary: groups.first[0].output.getTime() })
  const { result } = await play(
    { consolidate },
    { agents: { a: { output: Schema.Date } }, script: () => '"1970-01-01T00:00:01.000Z"' }
  )
  expect([result.summary, result.rounds[0].groups.first[0].output]).toEqual([1000, "1970-01-01T00:00:01.000Z"])
})

it("stands inside a larger graph", async () => {
  const rounds = Rounds.make({
    id: "r",
    maxRounds: 1,
    initial: { g: group("x") },
    consolidate: () => ({ stop: true, summary: 7 }),
    dependsOn: ["before"]
  })
  const reducers = {
    ...rounds.reducers,
    take: { execute: (results, { input }) => (input ? Effect.fail(input) : results.r?.output.summary) }
  }
  const swarm = (await open()).swarm({ dynamic: {}, agents: { a: {} }, reducers, script: echo })
  const tasks = (input) => [
    { id: "before", reducer: "take", input },
    ...rounds.tasks,
    { id: "later", reducer: "take", dependsOn: ["r"] }
  ]
  expect(outputOf(await swarm.finish(tasks()), "later")).toBe(7)
  expect(statuses(await swarm.finish(tasks("no"), { runId: "blocked" }))).toMatchObject({
    r: "blocked",
    later: "blocked"
  })
})

it("ends the same, with each note once, whichever commit it crashes after", async () => {
  const consolidate = async ({ context, round }) => {
    const notes = await context.readChannel("g")
    return round === 1
      ? { groups: { g: group("again", 2) } }
      : { stop: true, summary: await context.generate({ prompt: `${notes.length} notes` }) }
  }
  const rounds = Rounds.make({ id: "r", maxRounds: 2, initial: { g: group("first", 2) }, consolidate })
  const script = (request) =>
    request.tools.length > 0 && request.messages.length === 1 ? call("blackboard_post", { text: "hi" }) : echo(request)
  const options = { dynamic: {}, agents: { a: { blackboard: { post: true } } }, reducers: rounds.reducers, script }
  await resumeFromEveryCrash(options, rounds.tasks, async (swarm, snapshot) => {
    expect([snapshot.run.status, outputOf(snapshot, "r").summary, (await swarm.readChannel(key, "g")).length]).toEqual([
      "completed",
      "did 4 notes",
      4
    ])
  })
})

it("refuses options that cannot work", () => {
  expect(() => Rounds.make({ id: "r", maxRounds: 0, initial: {}, consolidate: () => {} })).toThrow("maxRounds")
})

it("keeps the earlier rounds when the policy's deadline passes", async () => {
  const consolidate = () => ({ groups: { g: group("slow") } })
  const script = (request) => (echo(request) === "did slow" ? new Promise(() => {}) : echo(request))
  const { result } = await play({ consolidate }, { policy: { deadline: 1500 }, script })
  expect(result).toMatchObject({
    stoppedBy: "error",
    rounds: [{ groups: { first: [{}] } }, { failures: [{}] }],
    error: { _tag: "PolicyViolation" }
  })
  expect(JSON.stringify(result)).not.toContain("stack")
})

it("starts from a run's own groups, and takes a decision with nulls, as a strict model writes it", async () => {
  const rounds = Rounds.make({
    id: "r",
    maxRounds: 1,
    initial: { g: group("x") },
    consolidate: () => ({ stop: true, groups: null, summary: null })
  })
  const swarm = (await open()).swarm({ dynamic: {}, agents: { a: {} }, reducers: rounds.reducers, script: echo })
  const snapshot = await swarm.finish(rounds.tasksFor({ initial: { own: group("y") } }))
  expect(outputOf(snapshot, "r")).toMatchObject({
    stoppedBy: "stop",
    summary: null,
    rounds: [{ groups: { own: [{ output: "did y" }] } }]
  })
  expect(() => rounds.tasksFor({ initial: { g: group("y", 1, "admin") } })).toThrow("not among")
})

it("gives no result if every agent failed, and names the cause", async () => {
  const { result, snapshot } = await play({
    initial: { first: group("fail", 2) },
    consolidate: () => ({ stop: true, summary: "0 faults found" })
  })
  expect([snapshot.run.status, result]).toEqual(["partial", undefined])
  expect(entry(snapshot, "search").error).toMatchObject({
    message: expect.stringContaining("ModelRejected: No."),
    cause: { _tag: "ModelRejected" }
  })
})

it.each([
  ["concludes nothing from a last round that failed whole", "start", "fail", "partial", "error"],
  ["lets a round make up for an earlier one that failed whole", "fail", "start", "completed", "stop"]
])("%s", async (_, first, second, status, stoppedBy) => {
  const { result, snapshot } = await play({
    initial: { first: group(first) },
    consolidate: ({ round }) => (round === 1 ? { groups: { next: group(second) } } : { stop: true, summary: "none" })
  })
  expect([snapshot.run.status, result.stoppedBy, result.rounds.length]).toEqual([status, stoppedBy, 2])
})

it.each([
  [1500, "stop"],
  [2500, "error"]
])("bounds by its rounds what a model's decisions spawn: %i", async (count, stoppedBy) => {
  const consolidate = async ({ context, round }) =>
    round === 1 ? { groups: { next: group(await context.generate({ prompt: "Plan." }), count) } } : { stop: true }
  expect((await play({ maxRounds: 2, consolidate })).result.stoppedBy).toBe(stoppedBy)
})

it("is another job under the same run id once its first groups have changed", async () => {
  const consolidate = () => ({ stop: true })
  const { swarm } = await play({ consolidate })
  const other = Rounds.make({ id: "search", maxRounds: 3, initial: { first: group("begin") }, consolidate })
  await expect(swarm.finish(other.tasks, { ifExists: "resume" })).rejects.toThrow("another input")
})
