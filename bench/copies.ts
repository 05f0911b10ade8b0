import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import type { SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import { times } from "./harness.ts"

/** Gives the function that stores one more copy of the store's newest run, each older than the last, and gives its key. A copy can have another scope or wake time. */
export const copierOn = async (store: SwarmStore.SwarmStore) => {
  const [head] = await Effect.runPromise(store.list({ limit: 1 }))
  assert(head)
  const texts = await Effect.runPromise(store.events(head, 0, head.sequence))
  const sequences = times(head.sequence, (index) => index + 1)
  const bodies = await Effect.runPromise(store.bodies(head, sequences))
  const events = texts.map((data, index) => ({ data, body: bodies[index] }))
  let { createdAt } = head
  return async (changes?: { readonly scope: string; readonly wakeAt?: number }) => {
    const copy = { ...head, ...changes }
    const origin = { ...copy, runId: randomUUID(), uid: randomUUID().replaceAll("-", ""), createdAt: --createdAt }
    await Effect.runPromise(store.create({ origin, head: copy, events, lease: null }))
    return { scope: origin.scope, runId: origin.runId }
  }
}
