import { Colony } from "@effect-swarm/colony"
import { expect, test } from "vitest"
import { calls, cast, done } from "../../../colony/test/support.ts"
import { eventually, gate, go, inBrowser, key, never, quick, runAt, sees, serve, visit } from "./support.ts"

const sleep = [["subscribe", { tags: ["wake"] }], ["idle"]]

const post = (channel, body, more) => ["post", { channel, body, ...more }]

const fromEnd = (notes) => notes.evaluate((list) => list.scrollHeight - list.scrollTop - list.clientHeight)

inBrowser("a colony", () => {
  test("a member that is messaged during a pause takes its turn once the pause ends", async () => {
    const model = cast({
      root: [calls(["spawn", { name: "scout", role: "looks north", prompt: "Look.", tier: "light" }]), never],
      scout: [calls(...sleep), ({ messages }) => calls(done(`Heard: ${messages.join()}`))]
    })
    const { swarm: colony, url } = await serve(Colony.define({ name: "cave", ...quick }), { model })
    const handle = await go(colony.run("Map the cave.", key))
    const { follow, named, page, press, runIs } = await visit(runAt(url))
    const scout = named("article", "scout")
    for (const text of ["looks north", "asleep", "light", "scripted", "Spawned by root"]) await sees(scout, text)
    await sees(named("article", "root"), "Thinking")

    await press("Pause")
    await runIs("paused")
    await follow("Controls")
    await named("combobox", "Agent").selectOption("scout")
    await named("textbox", "Message").fill("Try the south.")
    await press("Send")
    await sees(page, "scout reads it before its next step.")
    await page.getByLabel("Most turns").fill("77")
    await press("Apply")
    await press("Apply anyway")
    await sees(named("group", "Turns"), "2 used of 77")
    expect((await go(handle.snapshot())).settings).toMatchObject({ paused: true, maxTotalTurns: 77, maxAgents: 32 })
    expect(model.seenBy("scout")).toHaveLength(1)

    await follow("Agents")
    await press("Unpause")
    await sees(scout, /Heard: .*Try the south/s)
  })

  test("the board has channels, pins, claims and search, and a citation leads to its note", async () => {
    const filler = Array.from({ length: 60 }, (_, index) => post("main", `Step ${index}.\nOn\nwe\ngo.`))
    const model = cast({
      root: [
        calls(["create_channel", { name: "maps", purpose: "Where passages go" }], post("maps", "A ledge.")),
        ({ replies: [, { id }] }) =>
          calls(
            ["pin", { event_id: id }],
            ["claim", { event_id: id }],
            ...filler,
            post("main", `See #${id}.`, { refs: [id] })
          ),
        never
      ]
    })
    const { swarm: colony, url } = await serve(Colony.define({ name: "cave", ...quick }), { model })
    await go(colony.run("Map the cave.", key))
    await eventually(() => model.seenBy("root").length).toBe(3)
    const { enter, follow, named, page } = await visit(runAt(url, { view: "board" }))
    const notes = named("group", "Notes")
    const texts = () => notes.locator(".text").allInnerTexts()
    await sees(named("region", "Pins"), "A ledge.")
    await sees(named("region", "Claims"), "held by root")

    await sees(notes, /See #\d+/)
    await eventually(() => fromEnd(notes)).toBeLessThan(2)
    expect(await texts()).not.toContain("A ledge.")
    await enter(notes.getByRole("link", { name: /^#/ }).first())
    await sees(notes.locator("[aria-current=true]"), "A ledge.")

    await follow("maps 1")
    await sees(page, "Where passages go")
    await eventually(texts).toEqual(["A ledge."])
    await follow("All 62")
    await named("searchbox", "Search notes").fill("ledge")
    await eventually(texts).toEqual(["A ledge."])
  })

  test("the board stays at its end as tall notes arrive, unless the reader has scrolled up", async () => {
    const gates = [gate(), gate(), gate(), gate()]
    const batch = async (turn) => {
      await gates[turn]
      const notes = Array.from({ length: 20 }, (_, index) => `Note ${turn * 20 + index + 1}.${"\nOn.".repeat(index)}`)
      return calls(...notes.map((body) => post("main", body)))
    }
    const model = cast({ root: ({ turn }) => (turn < gates.length ? batch(turn) : never()) })
    const { swarm: colony, url } = await serve(Colony.define({ name: "cave", ...quick }), { model })
    await go(colony.run("Map the cave.", key))
    const { named, page } = await visit(runAt(url, { view: "board" }))
    const notes = named("group", "Notes")
    const endsWith = async (text) => {
      await sees(notes, text)
      await eventually(() => fromEnd(notes)).toBeLessThan(2)
    }

    gates[0].open()
    await endsWith("Note 20.")
    gates[1].open()
    await endsWith("Note 40.")

    await notes.evaluate((list) => list.scrollTo(0, 0))
    await sees(notes, "Note 1.")
    gates[2].open()
    await named("link", "All 60", page).waitFor()
    expect(await notes.evaluate((list) => list.scrollTop)).toBe(0)

    await eventually(async () => {
      await notes.evaluate((list) => list.scrollTo(0, list.scrollHeight))
      return notes.getByText("Note 60.").count()
    }).toBe(1)
    gates[3].open()
    await endsWith("Note 80.")
  })
})
