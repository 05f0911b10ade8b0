import assert from "node:assert/strict"
import { fork } from "node:child_process"
import { once } from "node:events"
import { times } from "../harness.ts"
import { freshName, freshStore, type StoreName } from "../stores.ts"
import { opened } from "../opened.ts"

/** What a process needs to open a store that others have open too. */
export type Place = readonly [store: StoreName, address: string, name: string]

/** Opens an empty store, and tells where it is. */
export const newPlace = async (store: StoreName, address: string) => {
  const place: Place = [store, address, freshName()]
  return { place, ...(await opened(await freshStore(...place))) }
}

type Methods = Record<string, () => unknown>

const startWorker = async <M extends Methods>(module: string, args: ReadonlyArray<unknown>) => {
  const child = fork(new URL("worker.js", import.meta.url), [module, JSON.stringify(args)])
  child.on("exit", () => assert(child.killed, "A worker ended by itself."))
  await once(child, "message")
  return {
    pid: child.pid,
    /** One call at a time. */
    call: async <Name extends keyof M & string>(method: Name): Promise<Awaited<ReturnType<M[Name]>>> => {
      child.send(method)
      const [{ result }] = await once(child, "message")
      return result
    },
    kill: async () => {
      if (!child.killed && child.kill("SIGKILL")) await once(child, "exit")
    }
  }
}

/** Three processes, each of which calls the module's `worker` and then serves the methods that it gives, over JSON. */
export const startWorkers = async <Worker extends (...args: never) => Promise<Methods>>(
  module: string,
  ...args: Parameters<Worker>
) => {
  type M = Awaited<ReturnType<Worker>>
  const each = await Promise.all(times(3, () => startWorker<M>(module, args)))
  return {
    each,
    call: <Name extends keyof M & string>(method: Name) => Promise.all(each.map((worker) => worker.call(method))),
    kill: () => Promise.all(each.map((worker) => worker.kill()))
  }
}
