import { createColony } from "@effect-swarm/colony/promise"
import { Model } from "@effect-swarm/core"
import { createSwarm } from "@effect-swarm/core/promise"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { describe, expect, it } from "@effect/vitest"
import { calls, cast, member } from "../../colony/test/support.ts"
import { workspace } from "./support.ts"

const key = { scope: "default", runId: "r" }

const post = (channel, body, more) => ["post", { channel, body, ...more }]

/** A workspace whose store holds a paused colony, which this process drives. */
const withColony = async (test, root = []) => {
  const folder = workspace(test, {}, { EFFECT_SWARM_STORE: "swarm.db" })
  const store = SqliteStore.layer({ path: `${folder.cwd}/swarm.db` })
  const scripts = { root, a: [calls(["subscribe", { tags: ["never"] }], ["idle"]), calls(["idle"])] }
  const colony = createColony({
    name: "c",
    paused: true,
    members: [member("a")],
    store,
    model: Model.layer(cast(scripts))
  })
  test.onTestFinished(colony.close)
  const handle = await colony.run("Map the cave.", key)
  const finish = () => handle.configure({ paused: false }).then(() => handle.result)
  return { ...folder, colony, finish, handle, store }
}

describe("query", () => {
  it("filters and searches as a handle does", async (test) => {
    const { colony, finish, handle, json, run } = await withColony(test, [
      calls(
        ["create_channel", { name: "water", purpose: "Streams" }],
        post("water", "A deep pool.", { tags: ["wet"] }),
        post("main", "地下の湖", { to: "a", tags: ["far"] }),
        ["merge_channels", { from: "water", to: "main" }]
      )
    ])
    await colony.swarm.post(key, { text: "The pool is safe.", kind: "assay", data: { ph: 7 } }, { by: "lab" })
    await finish()
    const found = async (...args) => (await json("query", ...args)).map(({ text }) => text)
    expect(await json("query", "r", "deep", "pool")).toEqual((await handle.query({ text: "deep pool" })).items)
    expect(await found("--run-id", "r", "地下")).toEqual(["地下の湖"])
    expect(await found("r", "--channel", "water", "--type", "post", "--author", "root")).toEqual([
      "地下の湖",
      "A deep pool."
    ])
    expect(await found("r", "--tag", "wet", "--tag", "far", "--after", "0")).toEqual(["A deep pool.", "地下の湖"])
    expect(await found("r", "--to", "a", "--unclaimed")).toEqual(["地下の湖"])
    expect((await run("query", "r", "--kind", "assay")).stdout).toMatch(
      /^#\d+ {2}\S+Z {2}post {2}author="lab" {2}channel="main" {2}kind="assay"\n {2}The pool is safe\.\n {2}data=\{"ph":7\}\n$/
    )
    expect(await run("query", "r", "--pinned")).toMatchObject({ code: 0, stdout: "No events match.\n" })
  })

  it("prints a model's text as text", async (test) => {
    const body = "\u001b[2JRed\r#1  post\n#2  forged\u202e"
    const { finish, json, run } = await withColony(test, [calls(post("main", body, { tags: ["a\nb\u009b"] }))])
    await finish()
    const { stdout } = await run("query", "r", "--type", "post")
    for (const control of ["\u001b", "\r", "\u202e", "\u009b"]) expect(stdout).not.toContain(control)
    expect(stdout.match(/^\S/gm)).toEqual(["#"])
    expect((await json("query", "r", "--type", "post"))[0].text).toBe(body)
  })

  it("reads a live colony's long notes whole, past a page, and says when there are more", async (test) => {
    const { colony, json, run } = await withColony(test)
    const notes = Array.from({ length: 1010 }, (_, index) => `Bats ${index}.${" dripstone".repeat(index % 300)}`)
    await Promise.all(notes.map((text) => colony.swarm.post(key, { text })))
    const all = await json("query", "r", "bats", "--limit", "5000")
    expect(all.map(({ text }) => text).toSorted()).toEqual(notes.toSorted())
    const { stderr, stdout } = await run("query", "r")
    expect([stdout.match(/^#/gm).length, stderr]).toEqual([20, "There are more. Raise --limit to see them.\n"])
  })

  it("says what is wrong with the run or a flag", async (test) => {
    const { run, store } = await withColony(test)
    const swarm = createSwarm({ name: "graph", store })
    test.onTestFinished(swarm.close)
    await swarm.run({ ...key, runId: "graph", tasks: [] })
    for (const [args, message] of [
      [[], "Give the run's id"],
      [["lost"], '"lost"'],
      [["graph"], 'Run "graph" is no colony.'],
      [["r", "--channel", "finds"], 'There is no channel named "finds". There are: "main".'],
      [["r", "--to", "b"], 'There is no agent named "b". There are: "root", "a".'],
      [["r", "--type", "note"], "--type takes one of post, "],
      [["r", ""], "is empty"]
    ]) {
      expect(await run("query", ...args)).toMatchObject({
        code: 1,
        stdout: "",
        stderr: expect.stringContaining(message)
      })
    }
  })
})
