import { randomUUID } from "node:crypto"

/** The smallest valid values for a store's calls. */
export const head = {
  status: "running",
  updatedAt: 1,
  wakeAt: 1,
  attention: false,
  approvals: false,
  summary: "{}"
} as const

export const newRun = (runId: string = randomUUID()) => {
  const uid = randomUUID().replaceAll("-", "")
  const origin = {
    scope: "test",
    runId,
    uid,
    definition: "test",
    signature: "[]",
    createdAt: 1,
    labels: {},
    kind: "run",
    priority: 0,
    queue: null
  } as const
  const lease = { token: randomUUID(), ttl: 60_000 }
  const commit = (after: number) => {
    const events = [{ data: `${after + 1}`, body: "{}" }]
    return { token: lease.token, after, events, head, consumed: [], progress: true, release: false }
  }
  return { origin, head, lease, events: [{ data: "1" }], commit }
}
