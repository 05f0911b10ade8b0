import { spawn } from "node:child_process"
import { once } from "node:events"
import { fileURLToPath } from "node:url"
import { expect, type TestContext, vi } from "vitest"
import { bundle } from "./bundle.ts"

export const patience = { timeout: 50_000, interval: 100 }

/** Runs an example's service on a free port, until the test ends. */
export const launchService = (main: URL, test: TestContext, env: Record<string, string>) => {
  const child = spawn(process.execPath, [fileURLToPath(bundle(main))], { env: { PORT: "0", ...env } })
  const exit = once(child, "close")
  const service = {
    output: "",
    exit,
    kill: (signal: NodeJS.Signals) => (child.kill(signal), exit),
    logs: (text: string) => vi.waitFor(() => expect(service.output).toContain(text), patience),
    /** Its address, once it listens. */
    url: (): Promise<string> => service.logs("Listening on").then(() => `${/http:\/\/[\d.:]+/.exec(service.output)}`)
  }
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (service.output += text))
  test.onTestFinished(async () => void (await service.kill("SIGKILL")))
  return service
}
