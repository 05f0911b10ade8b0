import { existsSync, readFileSync } from "node:fs"

const own = new URL("../../package.json", import.meta.url)

/** The manifest of `@effect-swarm/cli`, or of `effect-swarm`, which holds a copy of the command under dist/cli. */
export const manifest: { readonly name: string; readonly version: string } = JSON.parse(
  readFileSync(existsSync(own) ? own : new URL("../../../../package.json", import.meta.url), "utf8")
)
