import { createColony } from "@effect-swarm/colony/promise"
import { MemoryStore, Model, SwarmStore } from "@effect-swarm/core"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { ScriptedModel } from "@effect-swarm/testing"
import { Context, Layer } from "effect"
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { gunzipSync } from "node:zlib"
import { onTestFinished } from "vitest"
import { key, resultsIn, textOf, worldOn } from "../../core/test/support.ts"

export { collect, gate, journal, key, never, rejection, waitFor } from "../../core/test/support.ts"

/** A turn's tool calls, each as `[name, arguments]`. */
export const calls = (...list) => ({ toolCalls: list.map(([name, args = {}]) => ({ name, arguments: args })) })

export const done = (summary = "Done.") => ["complete", { summary }]

export const nameIn = (request) => JSON.parse(/Your name is (".*?"), and/.exec(request.instructions)[1])

const parsed = (text) => (/^[[{]/.test(text) ? JSON.parse(text) : text)

/** What an agent has before it at a turn. */
const viewOf = (request) => {
  const since = request.messages.slice(request.messages.findLastIndex(({ role }) => role === "assistant") + 1)
  const messages = since.filter(({ role }) => role === "user").map(({ content }) => textOf(content))
  const results = since.some(({ role }) => role === "tool") ? resultsIn(request) : []
  return {
    request,
    name: nameIn(request),
    turn: request.messages.filter(({ role }) => role === "assistant").length,
    replies: results.map(({ text }) => parsed(text)),
    errors: results.map(({ isError }) => isError === true),
    messages,
    digest: messages.flatMap((text) => JSON.parse(/<digest>\n(.*)\n<\/digest>/.exec(text)?.[1] ?? "[]"))
  }
}

/**
 * A model with a script for each agent's name, or `others`: a list with a step for each turn, or one step for all. A
 * step may be a function of the view. An agent whose list has run out completes.
 */
export const cast = (scripts, options) => {
  const views = []
  const model = ScriptedModel.make((request) => {
    const view = viewOf(request)
    views.push(view)
    const script = scripts[view.name] ?? scripts.others ?? []
    const step = (Array.isArray(script) ? script[view.turn] : script) ?? calls(done())
    return typeof step === "function" ? step(view) : step
  }, options)
  return { ...model, seenBy: (name) => views.filter((view) => view.name === name) }
}

/** One store for a test, and any number of colonies on it, each standing for a process. */
export const coloniesOn = (storeLayer) => async () => {
  const { head, services, store } = await worldOn(storeLayer)()
  const colony = ({ scripts = {}, model = cast(scripts), wrap = () => ({}), ...options }) => {
    const made = createColony({
      name: "test",
      pollInterval: 25,
      drainGrace: 0,
      abortGrace: 50,
      ...options,
      store: Layer.succeedContext(Context.add(services, SwarmStore.SwarmStore, { ...store, ...wrap(store) })),
      model: Model.layer(model)
    })
    onTestFinished(made.close)
    const start = (more = {}) => made.run("Map the cave.", { ...key, ...more })
    return { ...made, start, finish: async (more) => (await start(more)).result, seenBy: model.seenBy }
  }
  return { colony, head, services }
}

export const open = coloniesOn(() => MemoryStore.layer)

/** A copy of the store that format 1 wrote. */
export const format1 = () => {
  const folder = mkdtempSync(join(tmpdir(), "swarm-format-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const dump = readFileSync(new URL("../../core/test/formats/format-1/sqlite.db.gz", import.meta.url))
  writeFileSync(join(folder, "swarm.db"), gunzipSync(dump))
  return SqliteStore.layer({ path: join(folder, "swarm.db") })
}

export const colonyOf = async (options) => (await open()).colony(options)

export const member = (name, more = {}) => ({ name, role: "scout", prompt: "Look around.", ...more })

export const agent = (snapshot, name) => snapshot.agents.find((each) => each.name === name)

export const statuses = (snapshot) => Object.fromEntries(snapshot.agents.map(({ name, status }) => [name, status]))

export const fallsAsleep = (name) => (event) => event.type === "task.waiting" && event.taskId === name
