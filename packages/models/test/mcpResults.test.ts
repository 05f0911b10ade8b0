import { describe, expect, it } from "vitest"
import { partsOf } from "../src/mcp/Results.ts"
import { text } from "./support.ts"

const bytes = Uint8Array.from({ length: 100 }, (_, index) => 255 - index)
const data = Buffer.from(bytes).toString("base64")
const image = { type: "image", mimeType: "image/png", data }
const file = { type: "file", mediaType: "image/png", data: bytes }
const note = "[file 1: image/png]"
const json = (value) => text(JSON.stringify(value))

describe("media goes once", () => {
  it.each([
    image,
    { ...image, type: "audio" },
    { type: "resource", resource: { uri: "file:///a.png", mimeType: "image/png", blob: data } }
  ])("when structured content is only a copy of the $type", (block) => {
    expect(partsOf({ content: [block], structuredContent: { content: [block] } })).toEqual([file])
  })

  it.each([
    ["base64", data, note],
    ["a data URL", `data:image/png;base64,${data}`, note],
    ["URL-safe base64", Buffer.from(bytes).toString("base64url"), note],
    ["wrapped base64", data.replace(/.{76}/g, "$&\n"), note],
    ["Markdown", `![chart](data:image/png;base64,${data})`, `![chart](${note})`],
    ["JSON", JSON.stringify({ data }), JSON.stringify({ data: note })]
  ])("when it is nested as %s, and the rest stays", (_, copy, kept) => {
    const around = (shot) => ({ pages: [{ shot, width: 640 }], other: data.slice(4) })
    expect(partsOf({ content: [image], structuredContent: around(copy) })).toEqual([file, json(around(kept))])
    expect(partsOf({ content: [image, text(copy)] })).toEqual([file, text(kept)])
  })

  it("when a text repeats the structured content, with its own escapes and long numbers", () => {
    const escaped = data.replaceAll("/", "\\/").replaceAll("+", "\\u002B")
    const content = [text(`{ "id": 1234567890123456789, "data": "${escaped}" }`), image]
    const id = "1234567890123456789"
    expect(partsOf({ content, structuredContent: { id, data } })).toEqual([json({ id, data: note }), file])
  })
})

describe("structured content goes once", () => {
  const tickets = [
    { id: 7, title: 'Café "down"\nagain', open: true, owner: null },
    { id: 8, title: "C:\\new", open: false, owner: "Ada" }
  ]
  const sorted = JSON.stringify({ tickets }, ["tickets", "owner", "open", "title", "id"], 2)
  const rows = [
    { id: 7, due_in: -2 },
    { id: 8, due_in: 1.5 }
  ]

  it.each([
    ["JSON", [JSON.stringify({ tickets })], { tickets }],
    ["indented JSON in another order, with escapes", [sorted.replace("é", "\\u00e9")], { tickets }],
    ["a fence in prose", [`Found these:\n\`\`\`json\n${sorted}\n\`\`\``], { tickets }],
    ["a block for each item", tickets.map((each) => JSON.stringify(each)), { result: tickets }],
    ["a block for each number", ["1", "2"], { result: [1, 2] }],
    ["Python", ["{'open': True, 'owner': None, 'hours': 2.0}"], { open: true, owner: null, hours: 2 }],
    ["YAML", ["rows:\n  - id: 7\n    due_in: -2\n  - id: 8\n    due_in: 1.5"], { rows }],
    ["labelled lines", ["**City:** Oslo\nWind speed: 4."], { city: "Oslo", wind_speed: 4 }],
    ["a table", ["| id | due_in |\n|---|---|\n| 7 | -2 |\n| 8 | 1.5 |"], { rows }],
    ["the bare value", ["5"], { result: 5 }],
    ["the bare text", ["C:\\new\nline"], { content: "C:\\new\nline" }],
    ["an empty list", ["[]"], { result: [] }],
    ["JSON with a value that has no words", ['{ "operator": "*" }'], { operator: "*" }],
    ["a list", ["[1, 2]"], [1, 2]]
  ])("when the text repeats it as %s", (_, texts, structuredContent) => {
    expect(partsOf({ content: texts.map(text), structuredContent })).toEqual(texts.map(text))
  })

  it.each([
    ["Found 2 tickets.", { tickets }],
    ["Found 2 tickets.", { nextPage: 2 }],
    ["Found 2 tickets.", 2],
    ["Done.", false],
    ["1", { stdout: "1", exitCode: 1 }],
    ["Done.", { tickets: [] }],
    ["The status page is open.", { status: "open" }],
    ['{"a":1,"b":2}', { a: 2, b: 1 }],
    ["total: 12", { total: 1 }],
    ["total: 5", { total: -5 }],
    ["total: 1.5", { total: 1 }],
    ["Choose an operator.", { operator: "*" }],
    [JSON.stringify(rows.slice(0, 1)), { rows }],
    [JSON.stringify([rows[0]]), { rows: [rows[0], rows[0]] }]
  ])("when the text %j doesn't repeat %j", (said, structuredContent) => {
    expect(partsOf({ content: [text(said)], structuredContent })).toEqual([text(said), json(structuredContent)])
  })

  it("when the text repeats only one of its fields", () => {
    expect(partsOf({ content: [json(tickets)], structuredContent: { tickets, next: "b" } })).toEqual([
      json(tickets),
      json({ tickets: "[given above]", next: "b" })
    ])
  })

  it("or not at all if it is too deep to read, and the text still arrives", () => {
    const structuredContent = JSON.parse(`${"[".repeat(100_000)}${"]".repeat(100_000)}`)
    expect(partsOf({ content: [text("Done.")], structuredContent })).toEqual([
      text("Done."),
      text(expect.stringContaining("too deeply"))
    ])
  })
})
