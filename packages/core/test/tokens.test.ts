import { zlibSync } from "fflate"
import { countTokens } from "gpt-tokenizer/encoding/o200k_base"
import { PDFDocument } from "pdf-lib"
import { describe, expect, it } from "vitest"
import type { AssistantPart, Message } from "../src/domain/Message.ts"
import { commonHan } from "../src/agent/CommonHan.ts"
import * as PdfPages from "../src/agent/PdfPages.ts"
import * as Tokens from "../src/agent/Tokens.ts"
import { files, generated, noise, uuid, written } from "./tokenSamples.ts"

const MiB = 1024 * 1024
const ratioOf = (text: string) => Tokens.inText(text) / countTokens(text)
const replied = (...content: Array<AssistantPart>): Array<Message> => [{ role: "assistant", provider: "p", content }]
const attached = (mediaType: string, data: Uint8Array): Array<Message> => [
  { role: "user", content: [{ type: "file", mediaType, data }] }
]

const expectWithin = (value: number, least: number, most: number) => {
  expect(value).toBeGreaterThanOrEqual(least)
  expect(value).toBeLessThanOrEqual(most)
}

describe("the estimate for text", () => {
  it.each(Object.entries({ ...written, ...files, ...generated("test") }))(
    "is between the true count and twice it for %s",
    (_, text) => expectWithin(ratioOf(text), 1, 2)
  )

  it("leaves room for Claude's tokenizer on prose and code", () => {
    for (const text of [written.English, files.Markdown, files.TypeScript]) expectWithin(ratioOf(text), 1.25, 1.6)
  })

  it("knows which Han characters are one token", () => {
    const all = Array.from({ length: 0x5200 }, (_, index) => String.fromCharCode(0x4e00 + index))
    expect(commonHan.replaceAll("\n", "")).toBe(all.filter((character) => countTokens(character) === 1).join(""))
  })

  it("covers JSON with 2,000 UUIDs", () =>
    expectWithin(ratioOf(JSON.stringify(Array.from({ length: 2000 }, (_, n) => ({ id: uuid(`${n}`) })))), 1, 2))

  it.each(["ab", "7", "]", " ", "\n", "да", "\ud83d"])("covers a long run of %j", (unit) =>
    expect(ratioOf(unit.repeat(1000))).toBeGreaterThanOrEqual(1)
  )

  it("takes nothing, and the longest value", () => {
    expect(Tokens.inText("")).toBe(0)
    expectWithin(Tokens.inText("a".repeat(16 * MiB)), 2 * MiB, 5 * MiB)
  })
})

describe("the estimate for a part", () => {
  it.each(["text/csv", "application/json; charset=utf-8", "application/ld+json", "application/yaml", "image/svg+xml"])(
    "takes a file of type %s for its text",
    (mediaType) => {
      const file = attached(mediaType, Buffer.from(written.Chinese))
      const text = Tokens.inMessages(replied({ type: "text", text: written.Chinese }))
      expect([Tokens.inMessages(file), Tokens.toReserve(file)]).toEqual([text, text])
    }
  )

  it("reserves Claude's most for an image, also in a tool's result", () => {
    const content = [{ type: "file", mediaType: "image/png", data: noise("image", 100) }] as const
    const messages: Array<Message> = [{ role: "tool", results: [{ id: "1", name: "look", isError: false, content }] }]
    expect([Tokens.inMessages(messages), Tokens.toReserve(messages)]).toEqual([1604, 4788])
  })

  it.each([
    ["audio/ogg", 32, 16, 64],
    ["video/mp4", 300, 150, 600]
  ])("covers Gemini's rate for a second of %s", (mediaType, tokens, lowKbits, usualKbits) => {
    expectWithin(Tokens.toReserve(attached(mediaType, new Uint8Array(lowKbits * 125))), tokens, 2 * tokens)
    expectWithin(Tokens.inMessages(attached(mediaType, new Uint8Array(usualKbits * 125))), tokens, 2 * tokens)
  })

  const thought = written.English.repeat(20)
  const signature = noise("signature", thought.length).toString("base64")
  const metadata = { p: { signature } }
  const call = { type: "tool-call", id: "1", name: "look", arguments: '{"city":"Oslo"}' } as const

  it("counts encrypted reasoning as the text within, and once", () => {
    for (const text of ["", "A summary.", thought]) {
      const reasoning = { type: "reasoning", text, metadata } as const
      expectWithin(Tokens.inMessages(replied(reasoning)) / countTokens(thought), 1, 2)
      expect(Tokens.toReserve(replied(reasoning, { ...call, metadata }, { ...call, metadata }))).toBe(
        Tokens.inMessages(replied(reasoning, call, call))
      )
    }
  })

  it("reserves for the thought in a call's signature, which takes no room in a window", () => {
    const signed = replied({ ...call, metadata })
    expect(Tokens.inMessages(signed)).toBe(Tokens.inMessages(replied(call)))
    expectWithin(Tokens.toReserve(signed) / countTokens(thought), 1, 2)
  })

  it("counts a provider's encrypted results as the text within", () => {
    const data = { result: [{ title: "Ferries", encryptedContent: signature }] }
    expectWithin(Tokens.inMessages(replied({ type: "provider", data })) / countTokens(thought), 1, 2)
  })
})

const documentOf = async (pages: number) => {
  const document = await PDFDocument.create()
  for (let page = 0; page < pages; page++) document.addPage().drawText(`${page} /Type /Page endobj`)
  return document
}

const bytes = (...pieces: Array<string | Uint8Array>) => Buffer.concat(pieces.map((piece) => Buffer.from(piece)))
const object = (id: number, body: string) => `${id} 0 obj\n${body}\nendobj\n`
const stream = (id: number, entries: string, data: Uint8Array) =>
  bytes(`${id} 0 obj\n<<${entries}/Length ${data.length}>>\nstream\n`, data, "\nendstream\nendobj\n")
const packed = (data: Uint8Array) => stream(9, "/Type/ObjStm/N 1/First 4/Filter/FlateDecode", data)
const trailer = "trailer\n<</Root 1 0 R>>\n%%EOF\n"
const page = "<</Type/Page>>"
/** A file with the pages 3 and 4, and this tree. */
const pdf = (tree: string, ...more: Array<string | Uint8Array>) =>
  bytes(
    "%PDF-1.7\n",
    object(1, "<</Pages 2 0 R>>"),
    object(2, tree),
    object(3, page),
    object(4, page),
    ...more,
    trailer
  )
const two = "<</Kids[3 0 R 4 0 R]/Count 2>>"

describe("a PDF", () => {
  it.each([true, false])("is estimated by its pages (object streams: %s)", async (useObjectStreams) => {
    const messages = attached("application/pdf", await (await documentOf(30)).save({ useObjectStreams }))
    expect(Tokens.toReserve(messages)).toBe(30 * 4600 + 4)
    expect(Tokens.toReserve(messages, 560)).toBe(30 * 560 + 4)
    expect(Tokens.inMessages(messages)).toBe(30 * 500 + 4)
  })

  it("has the pages of many object streams, without those that were removed", async () => {
    const document = await documentOf(120)
    document.removePage(0)
    expect(PdfPages.count(await document.save())).toBe(119)
  })

  it.each([
    ["a /Count that is too low", pdf("<</Kids[3 0 R 4 0 R]/Count 1>>"), 2],
    ["a /Count that is too high", pdf("<</Count 999999999/Kids[3 0 R 4 0 R]>>"), 2],
    ["a nested tree", pdf("<</Kids[5 0 R 4 0 R]>>", object(5, "<</Kids[3 0 R 6 0 R]>>"), object(6, page)), 3],
    ["a list of kids that stands apart", pdf("<</Kids 5 0 R>>", object(5, "[3 0 R 4 0 R]")), 2],
    ["a page that is shown twice", pdf("<</Kids[3 0 R 3 0 R 4 0 R]>>"), 3],
    ["an update that rewrites a page", bytes(pdf(two), object(3, page), trailer), 2],
    ["an update that removes a page", bytes(pdf(two), object(2, "<</Kids[3 0 R]>>"), trailer), 1],
    ["a compressed update", bytes(pdf("<</Kids[3 0 R]>>"), packed(zlibSync(bytes(`2 0 ${two}`))), trailer), 2],
    ["an attached PDF", pdf(two, stream(5, "", bytes(stream(6, "", bytes("x")), pdf("<</Kids[3 0 R]>>")))), 2],
    ["a false /Length", pdf(two, object(5, "<</Length 99999>>stream\nx\nendstream")), 2]
  ])("is counted with %s", (_, data, pages) => expect(PdfPages.count(data)).toBe(pages))

  it.each([
    ["nothing", () => bytes()],
    ["garbage", () => noise("garbage", MiB)],
    ["a file that is cut short", () => pdf(two).subarray(0, 90)],
    ["a missing page", () => pdf("<</Kids[3 0 R 7 0 R]>>")],
    ["a tree that holds itself", () => pdf("<</Kids[2 0 R 3 0 R]>>")],
    ["a tree without end", () => pdf(`<</Kids[${"3 0 R ".repeat(200_000)}]>>`)],
    ["a decompression bomb", () => pdf(two, ...Array(40).fill(packed(zlibSync(bytes("8 0 ", new Uint8Array(MiB))))))],
    ["objects that never end", () => bytes("1 0 obj ".repeat(MiB / 8))],
    ["a number that never ends", () => bytes("1".repeat(MiB))]
  ])("is not counted from %s", (_, make) => expect(PdfPages.count(make())).toBeUndefined())

  it("is estimated by its size where it is encrypted, up to the most pages that a provider takes", () => {
    const encrypted = (size: number) => attached("application/pdf", pdf(two, packed(noise("encrypted", size))))
    expectWithin(Tokens.toReserve(encrypted(29_000)), 30 * 4600, 40 * 4600)
    expect(Tokens.inMessages(encrypted(29_000))).toBe(504)
    expect(Tokens.toReserve(encrypted(2 * MiB))).toBe(1000 * 4600 + 4)
  })
})
