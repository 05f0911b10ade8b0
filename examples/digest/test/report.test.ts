import { MemoryStore, Model } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { workspace } from "../../../packages/cli/test/support.ts"
import { Digest, model, report, tasks } from "../swarm.ts"

const reportBy = (test, summariser) => {
  const { cwd } = workspace(test, { "long.md": `# Tea\n\n${"Tea is brewed.\n".repeat(2000)}`, "short.md": "# Pots\n" })
  return Effect.gen(function* () {
    const run = yield* (yield* Digest).run({ scope: "test", tasks, context: { folder: cwd } })
    return report(yield* run.result)
  }).pipe(Effect.provide(Digest.layer), Effect.provide([MemoryStore.layer, Model.layer(summariser)]), Effect.runPromise)
}

const guess = { json: { title: "A guess", summary: "Anything.", topics: [] } }

it("the report says which files the model never read", async (test) => {
  const printed = await reportBy(
    test,
    ScriptedModel.make(() => guess)
  )
  expect(printed.match(/without reading the file/g)).toHaveLength(2)
  expect(printed).toContain("The model did not read 2 files.")
  expect(await reportBy(test, model)).not.toMatch(/read|window/)
})

it("the report says which files the model's window cut", async (test) => {
  const generate = (request) =>
    request.messages.length > 1 ? ScriptedModel.make([guess]).generate(request) : model.generate(request)
  const printed = await reportBy(test, { ...model, generate, contextWindow: 4096 })
  expect(printed).toMatch(/long\.md: A guess\n.*\n {2}The model's window held only a part.*\n- short\.md.*\n.*\n\n/)
  expect(printed).toContain("The model's window was too small for 1 file.")
})
