import assert from "node:assert/strict"
import type { Colony } from "@effect-swarm/colony"
import { createColony } from "@effect-swarm/colony/promise"
import { Model } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import * as Effect from "effect/Effect"
import { type Figures, inLanes, median, peakMegabytes, sized, timed, times } from "../harness.ts"
import { freshStore, startSite } from "../stores.ts"

type Script = (request: Model.Request) => ScriptedModel.Step | Promise<ScriptedModel.Step>

const call = (name: string, args: object = {}) => ({ name, arguments: args })

const complete = call("complete", { summary: "Done." })

const open = async (folder: string, script: Script, options: Omit<Colony.Options, "name">) => {
  // A scripted model keeps its requests, which would count as the colony's memory. So each call has its own.
  const generate = (request: Model.Request) => Model.generate(ScriptedModel.make(script), request)
  const model = Model.layer({ ...ScriptedModel.make([]), generate })
  return createColony({ ...options, name: "bench", model, store: (await freshStore("sqlite", folder)).layer })
}

/** From `run` to the result, when each of ten agents takes one turn of 200 ms. */
const tenTurns = async (folder: string) => {
  const members = times(9, () => ({ role: "scout", prompt: "Look around." }))
  const colony = await open(folder, () => ({ toolCalls: [complete], latency: 200 }), { members })
  const once = async () => {
    const { counts, reason } = await (await colony.run("Go.", { scope: "bench" })).result
    assert.deepEqual([reason, counts.turns], ["done", 10])
  }
  // The first run also opens the store.
  const [, ...millis] = await inLanes(6, 1, () => timed(once))
  await colony.close()
  return median(millis)
}

const [notesEach, channels, laps] = [50, 10, 40]

const verbs = ["post", "claim", "list"] as const

const turnIn = ({ messages }: Model.Request) => messages.filter(({ role }) => role === "assistant").length

const repliesIn = ({ messages }: Model.Request) => {
  const results = messages.findLast((message) => message.role === "tool")?.results ?? []
  assert(results.every(({ isError }) => !isError))
  return results.map(({ content }) => Model.textOf(content))
}

/**
 * Each writer posts 50 notes and sleeps, which makes over 100 events. The root searches them, and the memory is read.
 * Then the root wakes the writers for 50 notes more, and its turns with each verb are timed.
 */
const crowd = async (folder: string, writers: number) => {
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
      assert(JSON.parse(reply).more && agents > writers && events > writers * 100)
      megabytes = peakMegabytes()
      return { toolCalls: [call("post", { channel: "main", body: "More, please.", tags: ["recall"] })] }
    }
    if (turn === 2) await after(1)
    const step = stamps.push(performance.now()) - 1
    const verb = step < verbs.length * laps ? verbs[step % verbs.length] : undefined
    if (verb === "post") return { toolCalls: [call("post", { channel: "c0", body: `New ${step}.` })], usage: null }
    if (verb === "claim") return { toolCalls: [call("claim", { event_id: JSON.parse(reply).id })], usage: null }
    return { toolCalls: [verb ? call("list_channels") : complete], usage: null }
  }

  const colony = await open(folder, (request) => (request.instructions.includes('"writer"') ? writer : root)(request), {
    members: times(writers, () => ({ role: "writer", prompt: "Write.", subscriptions: [{ tags: ["recall"] }] })),
    maxAgents: writers + 1,
    maxTotalTurns: 10_000
  })
  const started = colony.run("Go.", { scope: "bench" })
  const result = await (await started).result
  await colony.close()
  const posts = result.channels.reduce((sum, channel) => sum + channel.posts, 0)
  assert.deepEqual([result.status, posts], ["completed", 2 * writers * notesEach + 1 + laps])
  const gaps = stamps.slice(1).map((stamp, index) => stamp - (stamps[index] ?? NaN))
  const millis = verbs.map((_, verb) => median(gaps.filter((_gap, index) => index % verbs.length === verb)))
  return { megabytes, millis }
}

/** On SQLite. */
export default async (): Promise<Figures> => {
  const site = await startSite("sqlite")
  assert(site)
  try {
    const tenTurnsMillis = await tenTurns(site.address)
    // The first round only warms the code up.
    await crowd(site.address, 10)
    const [few, all] = [await crowd(site.address, 10), await crowd(site.address, sized(1000))]
    const ratios = verbs.map((verb, index) => [verb, (all.millis[index] ?? NaN) / (few.millis[index] ?? NaN)])
    return { tenTurnsMillis, megabytes: all.megabytes, lastMegabytes: peakMegabytes(), ...Object.fromEntries(ratios) }
  } finally {
    await site.stop()
  }
}
