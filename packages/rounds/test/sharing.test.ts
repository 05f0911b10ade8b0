import { Team } from "@effect-swarm/rounds"
import { expect, it } from "@effect/vitest"
import { call, gate, journal, key, resultsIn, textOf, waitFor } from "../../core/test/support.ts"
import { definitionOf, failure, open, poster, resumeFromEveryCrash, scouts, turnOf } from "./support.ts"

const teamsOf = (red, blue = red) =>
  Object.entries({ red, blue }).map(([id, options]) =>
    Team.make({ id, goal: "Map it.", members: scouts(1), rounds: 1, channel: "room", ...options })
  )

const tasksOf = (teams) => teams.flatMap(({ tasks }) => tasks)

const swarmOf = async (teams, act) =>
  (await open()).swarm({ ...definitionOf(teams), script: (request) => act(turnOf(request)) })

const resultsOf = (teams, swarm, run = key) => Promise.all(teams.map((team) => team.result(swarm, run)))

const textsOf = (notes) => notes.map(({ text }) => text)

const openingsOf = (swarm, name) =>
  swarm.requests.map(turnOf).filter(({ member, step }) => member === name && step === 0)

/** Takes the key that has its team's name, and then posts. */
const worker = (turn) =>
  turn.step === 0 ? call("claim_take", { key: turn.member.split("/")[0] }) : poster({ ...turn, step: turn.step - 1 })

it("hands a later team the earlier one's notes and keys, and keeps each result to its own", async () => {
  const boards = []
  const teams = teamsOf(
    { board: { seed: ["red seed"] }, claims: ["red"] },
    { board: { seed: ["blue seed"] }, claims: ["blue"], after: ["red"], until: (board) => boards.push(board) > 0 }
  )
  const swarm = await swarmOf(teams, worker)
  await swarm.finish(tasksOf(teams))
  expect(openingsOf(swarm, "blue/scout-1")).toMatchObject([
    { news: ["red seed", "red/scout-1@1", "blue seed"], claims: { held: [], free: ["red", "blue"] } }
  ])
  expect(boards).toMatchObject([{ posts: { length: 4 }, members: [{ id: "blue/scout-1", agent: "scout" }] }])
  expect(await resultsOf(teams, swarm)).toMatchObject(
    ["red", "blue"].map((id) => ({
      ok: true,
      members: [{ id: `${id}/scout-1`, last: { taskId: `${id}/1/scout-1` } }],
      posts: [{ author: id }, { author: `${id}/scout-1` }],
      claims: [{ key: id, holder: `${id}/scout-1`, freed: true }],
      usage: { modelCalls: 3 }
    }))
  )
})

it("gives a key to one member of all the teams", async () => {
  const teams = teamsOf({ members: scouts(2), claims: ["k"] })
  const [asked, allAsked] = [new Set(), gate()]
  const swarm = await swarmOf(teams, async ({ member, step }) => {
    if (step === 0) return call("claim_take", { key: "k" })
    if (asked.add(member).size === 4) allAsked.open()
    return allAsked.then(() => "ok")
  })
  await swarm.finish(tasksOf(teams))
  const replies = swarm.requests.filter((request) => turnOf(request).step === 1).flatMap(resultsIn)
  expect(replies.map(({ isError }) => isError).toSorted()).toEqual([false, true, true, true])
  expect((await resultsOf(teams, swarm)).flatMap(({ claims }) => claims)).toHaveLength(1)
})

it.each([
  ["a team ends", "red", () => "ok"],
  ["a member drops out", "red/2/scout-1", () => failure]
])("frees nobody else's claims when %s", async (_, ending, end) => {
  const teams = teamsOf({ claims: ["red"], rounds: 2 }, { claims: ["blue"] })
  const [blueHolds, blueMayEnd] = [gate(), gate()]
  const swarm = await swarmOf(teams, (turn) => {
    if (turn.step === 0) return worker(turn)
    if (turn.member === "red/scout-1") return blueHolds.then(end)
    blueHolds.open()
    return blueMayEnd.then(() => "ok")
  })
  const run = await swarm.run({ ...key, tasks: tasksOf(teams) })
  await waitFor(swarm, ({ taskId, type }) => taskId === ending && /^task\.(completed|failed)/.test(type))
  expect(await swarm.readClaims(key, "room")).toEqual({
    held: [{ key: "blue", holders: ["blue/scout-1"] }],
    free: ["red"]
  })
  blueMayEnd.open()
  await run.result
})

it("leaves a held key held when another team offers it again", async () => {
  const teams = teamsOf({ claims: ["red"] }, { claims: ["red", "blue"], after: ["taken"] })
  const [redHolds, blueBegan] = [gate(), gate()]
  const swarm = (await open()).swarm({
    ...definitionOf(teams, { taken: { execute: () => redHolds } }),
    script: (request) => {
      const turn = turnOf(request)
      if (turn.step === 0 && turn.member === "red/scout-1") return worker(turn)
      ;(turn.member === "red/scout-1" ? redHolds : blueBegan).open()
      return blueBegan.then(() => "ok")
    }
  })
  await swarm.finish([...tasksOf(teams), { id: "taken", reducer: "taken" }])
  expect(openingsOf(swarm, "blue/scout-1")[0].claims).toEqual({
    held: [{ key: "red", holders: ["red/scout-1"] }],
    free: ["blue"]
  })
})

it.each([
  ["each member's notes apart", { board: { limits: { notesPerAuthor: 1 } } }, [1, 1]],
  ["each turn's results apart", { resultsPerTurn: 1 }, [1, 1]],
  ["the notes of the whole board together", { board: { limits: { notes: 3 } } }, [2, 1]],
  ["each team's spending apart", { budget: { modelCalls: 2 } }, [2, 2]]
])("counts %s", async (_, options, counts) => {
  const teams = teamsOf(options, { ...options, after: ["red"] })
  const swarm = await swarmOf(teams, ({ step }) =>
    step < 2 ? call("blackboard_post", { text: "vote", kind: "result" }) : "ok"
  )
  await swarm.finish(tasksOf(teams))
  expect((await resultsOf(teams, swarm)).map(({ posts }) => posts.length)).toEqual(counts)
})

it("journals each turn with its member, the shared channel and its own team's cohort", async () => {
  const teams = teamsOf({})
  const swarm = await swarmOf(teams, () => "ok")
  await swarm.finish(tasksOf(teams))
  const turns = (await journal(swarm)).filter(({ task }) => task?.agent)
  expect(turns.map(({ parentId, task }) => [parentId, task.member, task.group, task.cohort.id])).toEqual([
    ["red/step-0", "red/scout-1", "room", "team/red"],
    ["blue/step-0", "blue/scout-1", "room", "team/blue"]
  ])
  expect(textOf(swarm.requests[0].messages[0].content)).toContain("Other teams may work here too.")
})

it("has each note and claim once, whichever commit it crashes after", async () => {
  const teams = teamsOf({ claims: ["red", "blue"], board: { seed: ["seed"] } })
  const definition = { ...definitionOf(teams), script: (request) => worker(turnOf(request)) }
  await resumeFromEveryCrash(definition, tasksOf(teams), async (swarm) => {
    expect(await resultsOf(teams, swarm)).toMatchObject(
      ["red", "blue"].map((id) => ({
        ok: true,
        posts: [{ text: "seed" }, { text: `${id}/scout-1@1` }],
        claims: [{ key: id }]
      }))
    )
  })
})

it("reruns only the team that failed, on the board that the other left", async () => {
  const teams = teamsOf({}, { after: ["red"] })
  let isDown = true
  const swarm = await swarmOf(teams, (turn) => (isDown && turn.member === "blue/scout-1" ? failure : poster(turn)))
  expect((await swarm.finish(tasksOf(teams))).run.status).toBe("partial")
  isDown = false
  const again = await swarm.rerun(key)
  expect((await again.result).run.status).toBe("completed")
  expect((await resultsOf(teams, swarm, again)).map(({ posts }) => textsOf(posts))).toEqual([
    ["red/scout-1@1"],
    ["blue/scout-1@1"]
  ])
  expect(openingsOf(swarm, "red/scout-1")).toHaveLength(1)
  expect(openingsOf(swarm, "blue/scout-1").at(-1).news).toEqual(["red/scout-1@1"])
})

it("refuses to share the channel that is another team's own", () => {
  expect(() => teamsOf({ channel: "team/green" })).toThrow("channel")
})
