import { fork } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { copyFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import type { Application, Settings } from "./programs.ts"

type Commands = Application["commands"]

interface Reply {
  readonly id: string
  readonly value?: never
  readonly error?: Error
}

/** Runs the application in a process of its own, on the packages in `tree`. */
export const startOld = (tree: string, settings: Omit<Settings, "by">) => {
  const file = join(tree, `application-${randomUUID()}.ts`)
  copyFileSync(new URL("programs.ts", import.meta.url), file)
  const child = fork(file, [JSON.stringify({ ...settings, by: "old" })], {
    cwd: tree,
    execArgv: ["--import", "tsx"],
    stdio: ["ignore", 2, 2, "ipc"]
  })
  const exited = once(child, "exit").finally(() => rmSync(file))
  const waiting = new Map<string, (reply: Reply) => void>()
  child.on("message", (reply: Reply) => waiting.get(reply.id)?.(reply))

  const call = async <Name extends keyof Commands>(name: Name, ...given: Parameters<Commands[Name]>) => {
    const id = randomUUID()
    const replied = new Promise<Reply>((resolve) => {
      waiting.set(id, resolve)
      child.send([id, name, ...given], () => {})
    })
    const died = exited.then(() => Promise.reject(new Error("The old release's process has ended.")))
    const { error, value } = await Promise.race([replied, died])
    if (error)
      throw Object.assign(new Error(`The old release's ${name} failed: ${error.message}`), { name: error.name })
    return value as Awaited<ReturnType<Commands[Name]>>
  }

  const kill = async () => {
    child.kill("SIGKILL")
    await exited
  }
  return { call, kill }
}

export type OldProcess = ReturnType<typeof startOld>
