// Each test file gets the project's own modules afresh, and the environment as it was.
import { afterAll, vi } from "vitest"

afterAll(() => {
  vi.unstubAllEnvs()
  vi.resetModules()
})
