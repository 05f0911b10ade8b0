import { execFile } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"

/** The smallest valid values for a store's calls. */
export const head = { status: "running", updatedAt: 1, wakeAt: 1, attention: false, summary: "{}" } as const

export const newRun = (runId: string = randomUUID()) => {
  const uid = randomUUID().replaceAll("-", "")
  const origin = { scope: "test", runId, uid, definition: "test", signature: "[]", createdAt: 1 }
  const lease = { token: randomUUID(), ttl: 60_000 }
  const commit = (after: number) => {
    const events = [{ data: `${after + 1}`, body: "{}" }]
    return { token: lease.token, after, events, head, consumed: [], progress: true, release: false }
  }
  return { origin, head, lease, events: [{ data: "1" }], commit }
}

/** Starts copies of `contender.ts`, lets them open the store at the same moment, and gives what each reports. */
export const contend = async (count: number, store: "sqlite" | "pg", options: object): Promise<Array<unknown>> => {
  const script = fileURLToPath(new URL("contender.ts", import.meta.url))
  const args = ["--conditions=effect-swarm-source", "--import", "tsx", script, store, JSON.stringify(options)]
  const contenders = Array.from({ length: count }, () => {
    const output = promisify(execFile)(process.execPath, args)
    return { output, loaded: Promise.race([once(output.child.stdout ?? output.child, "data"), output]) }
  })
  try {
    await Promise.all(contenders.map(({ loaded }) => loaded))
  } finally {
    for (const { output } of contenders) output.child.stdin?.end()
  }
  return Promise.all(contenders.map(async ({ output }) => JSON.parse((await output).stdout.replace("loaded", ""))))
}
