import { expect, test } from "vitest"
import { calls, done } from "../../../colony/test/support.ts"
import { eventually, gate, go, hive, inBrowser, key, never, runAt, sees, times, visit } from "./support.ts"

const post = (channel, body, more) => ["post", { channel, body, ...more }]

const create = (name) => ["create_channel", { name, purpose: `All about ${name}`, force: true }]

const long = (lead, index) => `${lead} ${index}. ${"The passage winds on and on.\n".repeat(3 + ((index * 7) % 15))}`

const filled = async (root) => {
  const served = await hive({ root })
  await eventually(() => served.model.seenBy("root").length).toBeGreaterThanOrEqual(3)
  return served
}

inBrowser("a board of hundreds of long notes", () => {
  test("each citation brings its note into view, also a second time and after a reload", async () => {
    const cited = (replies) => [1, 30, 95, 150, 240, 299].map((index) => replies[index].id)
    const { model, url } = await filled([
      calls(create("index"), ...times(300, (index) => post("main", long("Step", index)))),
      ({ replies }) => calls(post("index", "See these.", { refs: cited(replies) })),
      never
    ])
    const { follow, named, page } = await visit(runAt(url, { view: "board" }))
    const notes = named("group", "Notes")
    const isInView = async (id) => {
      await sees(named("article", `Note ${id}`).and(page.locator("[aria-current=true]")), "The passage")
      await eventually(() => notes.locator(".skeleton").count()).toBe(0)
      const [note, list] = [await named("article", `Note ${id}`).boundingBox(), await notes.boundingBox()]
      return note.y >= list.y - 1 && note.y + note.height <= list.y + list.height + 1
    }
    const ids = cited(model.seenBy("root")[1].replies)
    for (const id of [...ids, ids[2]]) {
      await follow("index 1")
      await follow(`#${id}`, notes)
      await eventually(() => isInView(id)).toBe(true)
    }
    await page.reload()
    await eventually(() => isInView(ids[2])).toBe(true)
  })

  test("a search keeps to its channel, merged ones whole, and finds data, kinds, ids and the last note", async () => {
    const ending = gate()
    const { colony, model, url } = await filled([
      calls(
        create("maps"),
        create("charts"),
        ...times(35, (index) => create(`empty-${index}`)),
        post("charts", "An old ledge.")
      ),
      () =>
        calls(
          ["merge_channels", { from: "charts", to: "maps" }],
          ["query", { types: ["channel_created"], text: "maps" }],
          ...times(250, (index) => post("main", long("A ledge", index)))
        ),
      ({ replies }) => calls(["pin", { event_id: replies[1].events[0].id }]),
      () => ending.then(() => calls(post("main", "A zeppelin."), done()))
    ])
    const old = model.seenBy("root")[1].replies.at(-1).id
    await go(colony.swarm.post(key, { text: "My ballot.", kind: "result", data: { vote: "Postgres" } }))
    const { follow, named, page, runIs } = await visit(runAt(url, { view: "board", channel: "charts" }))
    const [notes, search] = [named("group", "Notes"), named("searchbox", "Search notes")]
    const finds = async (words, ...texts) => {
      await search.fill(words)
      await eventually(() => notes.locator(".note .grow > .text").allInnerTexts()).toEqual(texts)
    }
    await sees(notes, "in maps")
    expect(
      (await named("navigation", "Channels").getByRole("link").allInnerTexts())
        .slice(1, 3)
        .map((text) => text.split(/\s/)[0])
    ).toEqual(["main", "maps"])
    await sees(named("region", "Pins"), "root created the channel maps")
    await finds("nothing")
    await finds("ledge", "An old ledge.")
    await follow("All 252")
    await finds("postgres", "My ballot.")
    await finds(`#${old}`, "An old ledge.")
    await finds("result", "My ballot.")
    await finds("zeppelin")
    await sees(notes, "No note matches.")
    ending.open()
    await runIs("completed")
    await sees(notes, "A zeppelin.")

    await follow("Events")
    await named("searchbox", "Search events").fill("created charts")
    await eventually(() => page.locator(".event").count()).toBe(1)
  })
})
