import { availableParallelism } from "node:os"
import { defineConfig } from "vitest/config"

// Most tests wait on other processes, so even a small machine has room for three at once.
const workers = Math.max(3, availableParallelism() - 1)

export default defineConfig({
  ssr: { resolve: { conditions: ["effect-swarm-source"] } },
  test: {
    include: ["{packages,examples}/*/test/**/*.test.ts", "bench/test/**/*.test.ts"],
    globalSetup: ["test-support/skips.ts", "test-support/bundle.ts"],
    maxWorkers: workers,
    minWorkers: workers,
    // Test files share a process, so that each need not load Effect again.
    isolate: false,
    setupFiles: ["test-support/freshModules.ts"],
    silent: "passed-only",
    testTimeout: 60_000,
    hookTimeout: 60_000
  }
})
