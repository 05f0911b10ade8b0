import { defineConfig } from "vitest/config"
import projects from "./vitest.workspace.ts"

export default defineConfig({
  ssr: { resolve: { conditions: ["effect-swarm-source"] } },
  test: {
    projects,
    globalSetup: "test-support/skips.ts",
    silent: "passed-only",
    testTimeout: 60_000,
    hookTimeout: 60_000
  }
})
