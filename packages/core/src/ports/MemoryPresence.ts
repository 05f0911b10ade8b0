import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { SwarmStore } from "./SwarmStore.ts"

export const make = (): Pick<SwarmStore, "announce" | "workers"> => {
  const standing = new Map<string, { readonly code: string; readonly expiresAt: number }>()

  const sweep = (now: number) => {
    for (const [id, { expiresAt }] of standing) if (expiresAt <= now) standing.delete(id)
  }

  return {
    announce: ({ code, id, ttl }) =>
      Effect.map(Clock.currentTimeMillis, (now) => {
        standing.set(id, { code, expiresAt: now + ttl })
        sweep(now)
      }),

    workers: Effect.map(Clock.currentTimeMillis, (now) => {
      sweep(now)
      return [...new Set(Array.from(standing.values(), ({ code }) => code))]
    })
  }
}
