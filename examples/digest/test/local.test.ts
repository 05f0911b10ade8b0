import { fileURLToPath } from "node:url"
import { describe, it } from "vitest"
import { jsonLines, until, workspace } from "../../../packages/cli/test/support.ts"
import { modelName, modelServers } from "../../../test-support/local/modelServers.ts"
import { proxyTo } from "../../../test-support/local/proxy.ts"

const args = ["notes", "--model", `openai-compatible:${modelName}`]

/** The tiny model reads a.md whatever its task, and that is longer than its window. */
const notes = {
  "notes/a.md": `# Tea\n\n${"The people of the town drink tea at home.\n".repeat(700)}`,
  "notes/b.md": "# Pots\n\nSee [tea](a.md).\n",
  "notes/last.md": "# Cups\n"
}

// Most of the time goes to waiting out the killed process's lease.
describe.concurrent("the digest", () => {
  for (const kind of modelServers) {
    it.runIf(kind.installed(`The digest on ${kind.name}`))(
      `killed and started again on ${kind.name}, it summarises each file once`,
      async (test) => {
        const { expect } = test
        const server = await kind.start()
        test.onTestFinished(server.stop)
        // The first request about last.md gets no answer, so that the run can't end before the kill.
        let aboutLast = 0
        const { baseURL } = await proxyTo(test, server, ({ body }) =>
          body.includes("last.md") && aboutLast++ === 0 ? "hold" : "pass"
        )
        const env = { OPENAI_COMPATIBLE_BASE_URL: baseURL, OPENAI_COMPATIBLE_API_KEY: undefined }
        const { run, startScript } = workspace(test, notes, env)

        const main = fileURLToPath(new URL("../main.ts", import.meta.url))
        const first = startScript(main, ...args)
        const ended = () =>
          first.seen.stderr.match(/^.*\b[ab]\.md@.*$/gm)?.filter((line) => /completed|failed/.test(line))
        await until(() => aboutLast > 0 && ended()?.length === 2)
        await first.kill("SIGKILL")
        expect(ended().join("\n")).not.toContain("failed")

        const second = await startScript(main, ...args).done
        expect(second).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Resuming run digest-\w+-1\./m) })
        expect(second.stdout).toContain("3 files summarised, 0 failed.")
        expect(second.stdout).toContain("The model's window was too small for 3 files.")
        expect(second.stdout.match(/On brewing\./g)).toHaveLength(3)

        const events = jsonLines((await run("events", "--json")).stdout)
        const later = events.slice(events.findIndex(({ type }) => type === "run.resumed"))
        const asked = later.filter(({ type }) => type === "model.called").map(({ taskId }) => taskId.split("@")[0])
        expect(new Set(asked)).toEqual(new Set(["last.md"]))
      },
      120_000
    )
  }
})
