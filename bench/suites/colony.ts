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
  const generate = (request: Model.Request) => ScriptedModel.make(script).generate(request)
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

const [notesEach, channels, laps] = [100, 10, 40]

const verbs = ["post", "claim", "list"] as const

const turnIn = ({ messages }: Model.Request) => messages.filter(({ role }) => role === "assistant").length

const repliesIn = ({ messages }: Model.Request) => {
  const last = messages.at(-1)
  assert(last?.role === "tool" && last.results.every(({ isError }) => !isError))
  return last.results.map(({ content }) => Model.textOf(content))
}

/** Writers post 100 notes each and sleep. Then the root searches them, and this times its turn with each verb. */
const turnTimes = async (folder: string, writers: number) => {
  const written = Effect.unsafeMakeLatch()
  const stamps: Array<number> = []
  let [started, finished] = [0, 0]

  const writer: Script = (request) => {
    if (turnIn(request) > 0) {
      assert.equal(repliesIn(request).length, notesEach + 1)
      if (++finished === writers) written.unsafeOpen()
      return { toolCalls: [call("idle")] }
    }
    const own = started++
    const channel = `c${own % channels}`
    const posts = times(notesEach, (n) => call("post", { channel, body: `Room ${n} of cave ${own} is dry.` }))
    return { toolCalls: [call("create_channel", { name: channel, purpose: "Rooms.", force: true }), ...posts] }
  }

  const root: Script = async (request) => {
    const step = turnIn(request) - 1
    if (step < 0) {
      await Effect.runPromise(written.await)
      return { toolCalls: [call("query", { text: "cave 0", limit: 1 })] }
    }
    stamps.push(performance.now())
    const [reply = ""] = repliesIn(request)
    if (step === verbs.length * laps) return { toolCalls: [complete] }
    const next = [
      () => call("post", { channel: "c0", body: `New ${step}.` }),
      () => call("claim", { event_id: JSON.parse(reply).id }),
      () => call("list_channels")
    ][step % verbs.length]
    assert(next)
    return { toolCalls: [next()], usage: null }
  }

  const colony = await open(folder, (request) => (request.instructions.includes('"writer"') ? writer : root)(request), {
    members: times(writers, () => ({ role: "writer", prompt: "Write.", subscriptions: [{ tags: ["recall"] }] })),
    maxAgents: writers + 1,
    maxTotalTurns: 10_000
  })
  const result = await (await colony.run("Go.", { scope: "bench" })).result
  await colony.close()
  const posts = result.channels.reduce((sum, channel) => sum + channel.posts, 0)
  assert.deepEqual([result.status, posts, result.claims.length], ["completed", writers * notesEach + laps, 0])
  const gaps = stamps.slice(1).map((stamp, index) => stamp - (stamps[index] ?? NaN))
  return verbs.map((_, verb) => median(gaps.filter((_gap, index) => index % verbs.length === verb)))
}

export default async (): Promise<Figures> => {
  const site = await startSite("sqlite")
  assert(site)
  try {
    const tenTurnsMillis = await tenTurns(site.address)
    // The first round only warms the code up.
    await turnTimes(site.address, 10)
    const [few, all] = [await turnTimes(site.address, 10), await turnTimes(site.address, sized(1000))]
    const ratios = verbs.map((verb, index) => [verb, (all[index] ?? NaN) / (few[index] ?? NaN)])
    return { tenTurnsMillis, megabytes: peakMegabytes(), ...Object.fromEntries(ratios) }
  } finally {
    await site.stop()
  }
}
