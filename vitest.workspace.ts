import { readdirSync } from "node:fs"

const project = (name: string, include: string) => ({ extends: true as const, test: { name, include: [include] } })

export default [
  ...readdirSync(new URL("packages", import.meta.url)).map((name) =>
    project(name, `packages/${name}/test/**/*.test.ts`)
  ),
  project("examples", "examples/*/test/**/*.test.ts")
]
