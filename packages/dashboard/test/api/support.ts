import { Colony } from "@effect-swarm/colony"
import { MemoryStore, Model, Swarm, SwarmStore } from "@effect-swarm/core"
import { Api, Dashboard } from "@effect-swarm/dashboard"
import { ScriptedModel } from "@effect-swarm/testing"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import { Context, Effect, Either, Exit, Layer, Schema, Scope } from "effect"
import { request as nodeRequest } from "node:http"
import { expect, onTestFinished } from "vitest"
import { gate, key, never } from "../../../core/test/support.ts"
import { cast } from "../../../colony/test/support.ts"

export { call, collect, gate, key } from "../../../core/test/support.ts"

const timing = { pollInterval: 25, drainGrace: 0, abortGrace: 20 }

/** A definition with a reducer or an agent for each thing that a run can wait for. `seen` counts what it really did. */
export const shop = (options = {}) => {
  const seen = { echoed: [], paid: [], flaky: 0, release: gate() }
  const description = "A tool."
  const pay = {
    description,
    parameters: Schema.Struct({ cents: Schema.Number }),
    execute: ({ cents }) => seen.paid.push(cents)
  }
  const definition = Swarm.define({
    name: "shop",
    ...timing,
    reducers: {
      echo: { execute: (_, { input }) => (seen.echoed.push(input), input) },
      year: { input: Schema.Date, execute: (_, { input }) => input.getUTCFullYear() },
      held: { execute: () => seen.release.then(() => "released") },
      stuck: { execute: never },
      flaky: { execute: () => (seen.flaky++ === 0 ? Promise.reject(new Error("Out of stock.")) : "restocked") }
    },
    agents: {
      payer: { instructions: "pay", tools: { pay: { ...pay, needsApproval: true } } },
      asker: { instructions: "ask", tools: { ask: { description, parameters: pay.parameters } } },
      sender: { instructions: "send", tools: { send: { description, parameters: pay.parameters, execute: never } } },
      talker: { instructions: "" }
    },
    ...options
  })
  // An agent calls the tool that its instructions name, and then says that it is done.
  const model = ScriptedModel.make(({ instructions: name, messages }) =>
    name && messages.length === 1 ? { toolCalls: [{ name, arguments: { cents: 5 } }] } : "Done."
  )
  return { definition, model, seen }
}

export const hive = (scripts = {}, options = {}) => ({
  definition: Colony.define({ name: "hive", ...timing, ...options }),
  model: cast(scripts)
})

export const echo = (id, input?, more = {}) => ({ id, reducer: "echo", input, ...more })
export const reducer = (name) => ({ id: name, reducer: name })
export const agent = (name) => ({ id: name, agent: name, prompt: "Go." })

export const run = (effect) => Effect.runPromise(Effect.either(effect)).then(Either.getOrThrowWith((error) => error))

/** Stands for a process: all that is opened in it ends with `close`, or with the test. */
export const lifetime = () => {
  const scope = Effect.runSync(Scope.make())
  const close = () => Effect.runPromise(Scope.close(scope, Exit.void))
  onTestFinished(close)
  return { close, open: (effect) => run(Scope.extend(effect, scope)) }
}

/** The typed client with promises. Each call takes one bag of `runId`, `taskId`, `scheduleId`, `payload` and URL parameters. A null scope is left out. */
export const clientOf = async (options) => {
  const client = await run(Effect.provide(Api.client(options), FetchHttpClient.layer))
  const method =
    (call) =>
    ({ payload = {}, runId = key.runId, scope = key.scope, scheduleId, taskId, ...params } = {}) =>
      run(
        call({
          path: { runId, scheduleId, taskId },
          urlParams: { ...(scope !== null && { scope }), ...params },
          payload
        })
      )
  return Object.fromEntries(Object.entries(client).map(([name, call]) => [name, method(call)]))
}

/** One store, and any number of dashboards and other processes on it. */
export const world = async (layer = MemoryStore.layer) => {
  const services = await lifetime().open(Layer.build(layer))
  const store = Context.get(services, SwarmStore.SwarmStore)

  const layerOf = (programs, wrap = {}) =>
    programs.reduce(
      (below, { definition, model }) => Layer.provideMerge(Layer.provide(definition.layer, Model.layer(model)), below),
      Layer.succeedContext(Context.add(services, SwarmStore.SwarmStore, { ...store, ...wrap }))
    )

  const elsewhere = async (program = shop()) => {
    const { close, open } = lifetime()
    const swarm = Context.get(await open(Layer.build(layerOf([program]))), program.definition)
    const start = (tasks, more = {}) => run(swarm.run({ ...key, tasks, ...more }))
    return { ...program, close, swarm, start, finish: async (tasks, more?) => run((await start(tasks, more)).result) }
  }

  const dashboard = async ({ programs = [], wrap, ...options } = {}) => {
    const { close, open } = lifetime()
    const context = await open(Layer.build(layerOf(programs, wrap)))
    const definitions = programs.map(({ definition }) => definition)
    const { url } = await open(Effect.provide(Dashboard.serve({ definitions, ...options }), context))
    const token = new URL(url).searchParams.get("token") ?? undefined
    const api = await clientOf({ url, token })
    const send = (path, { headers, ...init } = {}) =>
      fetch(new URL(path, url), { ...init, headers: { authorization: `Bearer ${token}`, ...headers } })
    const start = (tasks, more = {}) => api.start({ payload: { definition: "shop", ...key, tasks, ...more } })
    const until = (status, target?) => expect.poll(async () => (await api.head(target)).status, soon).toBe(status)
    return { url, token, api, send, start, until, close }
  }
  return { store, layerOf, elsewhere, dashboard }
}

export const soon = { interval: 10, timeout: 20_000 }

export const json = (body) => ({
  method: "POST",
  headers: { "content-type": "application/json" },
  body: typeof body === "string" ? body : JSON.stringify(body)
})

export const answerOf = async (sent) => {
  const response = await sent
  return { status: response.status, ...(await response.json()) }
}

/** For what `fetch` would not send as it is written, such as a `Host`, or a path with dots. */
export const statusOf = (url, options) =>
  new Promise((resolve, reject) =>
    nodeRequest(url, options, (response) => resolve(response.resume().statusCode))
      .on("error", reject)
      .end()
  )

/** The events of a server-sent stream, each with its `id`. */
export async function* eventsOf(sent) {
  let rest = ""
  for await (const text of (await sent).body.pipeThrough(new TextDecoderStream())) {
    const frames = (rest + text).split("\n\n")
    rest = frames.pop()
    for (const frame of frames) {
      const [, id, data] = /^id: (\d+)\ndata: ([^\n]*)$/.exec(frame) ?? []
      if (data) yield { id: Number(id), ...JSON.parse(data) }
    }
  }
}

export const upTo = (last, first = 1) => Array.from({ length: last - first + 1 }, (_, index) => first + index)
