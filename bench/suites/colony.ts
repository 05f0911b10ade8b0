import assert from "node:assert/strict"
import type { Colony } from "@effect-swarm/colony"
import { createColony } from "@effect-swarm/colony/promise"
import { Model } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { type Figures, inLanes, isolated, median, peakMegabytes, sized, timed, times } from "../harness.ts"
import { type Script, scripted } from "../scripted.ts"
import { freshName, freshStore, inFolder } from "../stores.ts"

const call = (name: string, args: object = {}) => ({ name, arguments: args })

const complete = call("complete", { summary: "Done." })

const open = async (folder: string, name: string, script: Script, options: Omit<Colony.Options, "name">) =>
  createColony({
    ...options,
    name: "bench",
    model: scripted(script),
    store: (await freshStore("sqlite", folder, name)).layer
  })

/** From `run` to the result, when each of ten agents takes one turn of 200 ms. */
const tenTurns = async (folder: string) => {
  const members = times(9, () => ({ role: "scout", prompt: "Look around." }))
  const colony = await open(folder, freshName(), () => ({ toolCalls: [complete], latency: 200 }), { members })
  const once = async () => {
    const { counts, reason } = await (await colony.run("Go.", { scope: "bench" })).result
    assert.deepEqual([reason, counts.turns], ["done", 10])
  }
  // The first run also opens the store.
  const [, ...millis] = await inLanes(6, 1, () => timed(once))
  await colony.close()
  return median(millis)
}

const [channels, laps, resumes] = [10, 40, 3]

const key = { scope: "bench", runId: "crowd" }

interface Crowd {
  readonly folder: string
  readonly name: string
  readonly writers: number
  /** In each of two waves. */
  readonly notesEach: number
}

const openCrowd = ({ folder, name, writers }: Crowd, script: Script) =>
  open(folder, name, script, {
    root: { tools: { ask: { description: "Asks a person.", needsApproval: true, execute: async () => "Go on." } } },
    members: times(writers, () => ({ role: "writer", prompt: "Write.", subscriptions: [{ tags: ["recall"] }] })),
    maxAgents: writers + 1,
    maxTotalTurns: 10_000
  })

/** The approval that the root waits for, if any. */
const approvalIn = async (colony: Awaited<ReturnType<typeof open>>) => {
  const { pendingApprovals } = await colony.swarm.getTask(key, "root")
  return pendingApprovals?.[0]?.approvalId
}

const postsIn = (snapshot: Colony.Snapshot) => snapshot.channels.reduce((sum, { posts }) => sum + posts, 0)

const postsOf = ({ notesEach, writers }: Crowd) => 2 * writers * notesEach + 1 + laps

const verbs = ["post", "claim", "list"] as const

const turnIn = ({ messages }: Model.Request) => messages.filter(({ role }) => role === "assistant").length

const repliesIn = ({ messages }: Model.Request) => {
  const results = messages.findLast((message) => message.role === "tool")?.results ?? []
  assert(results.every(({ isError }) => !isError))
  return results.map(({ content }) => Model.textOf(content))
}

/**
 * Each writer posts its notes and sleeps. The root searches them, and the memory is read. Then the root wakes the writers
 * for as many again, and its turns with each verb are timed. Last it asks a person, which suspends the colony.
 */
export const fill = async (crowd: Crowd) => {
  const { notesEach, writers } = crowd
  const waves = times(2, () => Effect.unsafeMakeLatch())
  const stamps: Array<number> = []
  let [batches, sleeps, megabytes] = [0, 0, NaN]

  const writer: Script = (request) => {
    if (turnIn(request) % 2 === 1) {
      if (++sleeps % writers === 0) waves[sleeps / writers - 1]?.unsafeOpen()
      return { toolCalls: [call("idle")] }
    }
    const cave = batches++
    const channel = `c${cave % channels}`
    const posts = times(notesEach, (n) => call("post", { channel, body: `Room ${n} of cave ${cave} is dry.` }))
    return { toolCalls: [call("create_channel", { name: channel, purpose: "Rooms.", force: true }), ...posts] }
  }

  const search = call("query", { text: "cave 0", limit: 1 })
  const after = (wave: number) => Effect.runPromise(Effect.timeout(waves[wave]?.await ?? Effect.void, "10 minutes"))

  const root: Script = async (request) => {
    const [turn, [reply = ""]] = [turnIn(request), repliesIn(request)]
    if (turn === 0) return after(0).then(() => ({ toolCalls: [search] }))
    if (turn === 1) {
      const { agents, events } = (await (await started).snapshot()).counts
      assert(JSON.parse(reply).more && agents > writers && events > 2 * writers * notesEach)
      megabytes = peakMegabytes()
      return { toolCalls: [call("post", { channel: "main", body: "More, please.", tags: ["recall"] })] }
    }
    if (turn === 2) await after(1)
    const step = stamps.push(performance.now()) - 1
    const verb = step < verbs.length * laps ? verbs[step % verbs.length] : undefined
    if (verb === "post") return { toolCalls: [call("post", { channel: "c0", body: `New ${step}.` })], usage: null }
    if (verb === "claim") return { toolCalls: [call("claim", { event_id: JSON.parse(reply).id })], usage: null }
    return { toolCalls: [call(verb ? "list_channels" : "ask")], usage: null }
  }

  const colony = await openCrowd(crowd, (request) =>
    (request.instructions.includes('"writer"') ? writer : root)(request)
  )
  const started = colony.run("Go.", key)
  const result = await (await started).result
  const approvalId = await approvalIn(colony)
  await colony.close()
  assert.deepEqual([result.status, postsIn(result)], ["suspended", postsOf(crowd)])
  const gaps = stamps.slice(1).map((stamp, index) => stamp - (stamps[index] ?? NaN))
  const millis = verbs.map((_, verb) => median(gaps.filter((_gap, index) => index % verbs.length === verb)))
  return { approvalId, megabytes, millis, peak: peakMegabytes() }
}

/** Times `resume` until the root has listed the channels in a new turn. It then asks again, or ends the colony. */
export const resume = async (crowd: Crowd, approvalId: string, isLast: boolean) => {
  const stamps: Array<number> = []
  const colony = await openCrowd(crowd, (request) => {
    const [reply = ""] = repliesIn(request)
    if (stamps.push(performance.now()) === 1) return { toolCalls: [call("list_channels")] }
    assert.match(reply, /c0/)
    return { toolCalls: [isLast ? complete : call("ask")] }
  })
  await colony.swarm.list()
  const start = performance.now()
  const result = await (await colony.resume({ ...key, approvals: { root: [{ approvalId, approved: true }] } })).result
  const peak = peakMegabytes()
  const next = await approvalIn(colony)
  await colony.close()
  assert.deepEqual(
    [result.status, postsIn(result), stamps.length],
    [isLast ? "completed" : "suspended", postsOf(crowd), 2]
  )
  return { approvalId: next, millis: (stamps[1] ?? NaN) - start, peak }
}

/** A colony's whole life: one fresh process fills it, and three resume it in turn. */
const life = async (crowd: Crowd) => {
  const filled = await isolated<Awaited<ReturnType<typeof fill>>>(import.meta.url, "fill", crowd)
  const resumed: Array<Awaited<ReturnType<typeof resume>>> = []
  while (resumed.length < resumes) {
    const { approvalId } = resumed.at(-1) ?? filled
    resumed.push(await isolated(import.meta.url, "resume", crowd, approvalId, resumed.length === resumes - 1))
  }
  const peak = Math.max(filled.peak, ...resumed.map((each) => each.peak))
  return { ...filled, peak, resumeMillis: median(resumed.map(({ millis }) => millis)) }
}

/** On SQLite. */
export default (): Promise<Figures> =>
  inFolder(async (folder) => {
    const crowd = (writers: number, notesEach: number): Crowd => ({ folder, name: freshName(), writers, notesEach })
    const tenTurnsMillis = await tenTurns(folder)
    // The first round only warms the code up.
    await fill(crowd(10, 50))
    const few = await fill(crowd(10, 50))
    const [young, old] = [await life(crowd(sized(1000), 5)), await life(crowd(sized(1000), 50))]
    const ratios = verbs.map((verb, index) => [verb, (old.millis[index] ?? NaN) / (few.millis[index] ?? NaN)])
    return {
      tenTurnsMillis,
      megabytes: old.megabytes,
      lastMegabytes: old.peak,
      resumeMillis: old.resumeMillis,
      resume: old.resumeMillis / young.resumeMillis,
      ...Object.fromEntries(ratios)
    }
  })
