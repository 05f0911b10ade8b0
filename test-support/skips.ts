import { browserSkips } from "./browser.ts"
import { opensslSkips } from "./certificates.ts"
import { modelServers } from "./local/modelServers.ts"
import { pgBouncerSkips } from "./pgbouncer.ts"
import { postgresSkips } from "./postgres.ts"
import { redisSkips, valkeySkips } from "./redis.ts"

/** Vitest's global set-up: one line for each kind of program that is missing. */
export const setup = (): void => {
  if (process.env.CI) return
  const programs = [postgresSkips, pgBouncerSkips, redisSkips, valkeySkips, opensslSkips, browserSkips]
  for (const skips of [...programs, ...modelServers.map((server) => server.skips)]) {
    if (skips) console.error(`Skipping ${skips}.`)
  }
}
