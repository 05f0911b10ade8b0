import { Model, SwarmStore } from "@effect-swarm/core"
import { createClient, createSwarm } from "@effect-swarm/core/promise"
import { ScriptedModel } from "@effect-swarm/testing"
import { Context, Effect, Exit, Layer, Scope } from "effect"
import { onTestFinished, vi } from "vitest"

export const key = { scope: "acme", runId: "r" }

/** One store for a test, and any number of swarms on it, each standing for a process. */
export const worldOn = (storeLayer) => async () => {
  const scope = Effect.runSync(Scope.make())
  const services = await Effect.runPromise(Layer.buildWithScope(storeLayer(), scope))
  const store = Context.get(services, SwarmStore.SwarmStore)
  const swarms = []
  onTestFinished(async () => {
    await Promise.all(swarms.map((swarm) => swarm.close()))
    await Effect.runPromise(Scope.close(scope, Exit.void))
  })
  /** With no grace, closing a swarm leaves its runs as a crash would, but for the lease. */
  const swarm = ({ script, model, wrap = () => ({}), layer = Layer.empty, ...options }) => {
    const scripted = ScriptedModel.make(script ?? [], model)
    const made = createSwarm({
      name: "test",
      pollInterval: 25,
      drainGrace: 0,
      abortGrace: 50,
      ...options,
      store: Layer.provideMerge(
        layer,
        Layer.succeedContext(Context.add(services, SwarmStore.SwarmStore, { ...store, ...wrap(store) }))
      ),
      model: Model.layer(scripted)
    })
    swarms.push(made)
    const finish = async (tasks, more = {}) => (await made.run({ ...key, tasks, ...more })).result
    const carryOn = async (answers = {}) => (await made.resume({ ...key, ...answers })).result
    return { ...made, finish, carryOn, requests: scripted.requests }
  }
  const client = (options) => {
    swarms.push(createClient({ name: "test", pollInterval: 25, ...options, store: Layer.succeedContext(services) }))
    return swarms.at(-1)
  }
  return { swarm, client, store, services, head: () => Effect.runPromise(store.head(key)) }
}

/** A promise that a test settles. */
export const gate = () => {
  let open
  const opened = new Promise((resolve) => (open = resolve))
  return Object.assign(opened, { open })
}

export const never = () => new Promise(() => {})

export const statuses = (snapshot) => Object.fromEntries(snapshot.tasks.map(({ task, status }) => [task.id, status]))

export const entry = (snapshot, id) => snapshot.tasks.find(({ task }) => task.id === id)

export const outputOf = (snapshot, id) => entry(snapshot, id).result?.output

export const collect = async (iterable) => {
  const items = []
  for await (const item of iterable) items.push(item)
  return items
}

export const journal = (swarm, run = key) => collect(swarm.events(run, { follow: false }))

export const waitFor = async (swarm, test, run = key) => {
  for await (const event of swarm.events(run))
    if (typeof test === "string" ? event.type === test : test(event)) return event
  throw new Error("The run came to rest without that event.")
}

export const rejection = (promise) =>
  promise.then(
    () => Promise.reject(new Error("It did not reject.")),
    (error) => error
  )

export const textOf = (parts) => parts.map((part) => part.text ?? "").join("")

/** The results in a request's last tool message. */
export const resultsIn = (request) =>
  request.messages
    .findLast(({ role }) => role === "tool")
    .results.map(({ content, isError }) => ({ isError, text: textOf(content) }))

export const call = (name, args = {}) => ({ toolCalls: [{ name, arguments: args }] })

export const ask = [{ id: "t", agent: "a", prompt: "Go." }]

/** One task of the reducer `r`. */
export const one = [{ id: "t", reducer: "r" }]

/** Waits until a task's entry passes a test, and gives it. */
export const until = (swarm, test, run = key, taskId = "t") =>
  vi.waitFor(
    async () => {
      const found = await swarm.getTask(run, taskId)
      if (typeof test === "string" ? found.status !== test : !test(found)) throw new Error(`It is ${found.status}.`)
      return found
    },
    { timeout: 20_000, interval: 10 }
  )
