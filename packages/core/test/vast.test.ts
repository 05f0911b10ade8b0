import { MemoryStore } from "@effect-swarm/core"
import { Schema } from "effect"
import { describe, expect, it } from "vitest"
import { z } from "zod"
import * as Codec from "../src/values/Codec.ts"
import { ask, call, entry, key, rejection, resultsIn, worldOn } from "./support.ts"

const tooLarge = /holds at least [\d,]+ \w+, and the limit is 16 MiB/

const doubled = (levels, pair = (inner) => [inner, inner]) => Array.from({ length: levels }).reduce(pair, 0)

const Tree = Schema.Union(Schema.Number, Schema.Array(Schema.suspend(() => Tree)))
const zodTree = z.lazy(() => z.union([z.number(), z.array(zodTree)]))

describe("a value with far too many parts", () => {
  it.each([
    ["no Schema", undefined, 20_000],
    ["a Schema that passes it on", Schema.Unknown, 20_000],
    ["a Standard Schema", zodTree, 150_000],
    ["a Standard Schema that passes it on", z.any(), 20_000]
  ])("is refused under %s, with few of them read", (_, schema, most) => {
    let reads = 0
    const counted = (inner) =>
      new Proxy([inner, inner], { get: (target, name) => ((reads += Number(name === "0")), target[name]) })
    expect(() => Codec.encode(schema, doubled(300, counted), "output")).toThrow(/ 16 MiB| 256\./)
    expect(() => Codec.encode(schema, doubled(100, counted), "output")).toThrow(tooLarge)
    expect(reads).toBeLessThan(2 * most)
  })

  it("stops a Schema that would visit each of them", () => {
    let visits = 0
    const Leaf = Schema.Number.pipe(Schema.filter(() => ++visits > 0))
    const Nested = Array.from({ length: 30 }).reduce((inner) => Schema.Array(inner), Leaf)
    const value = doubled(30, (inner) => Object.freeze([inner, inner]))
    expect(() => Codec.encodeGiven(Nested, value, "The edit")).toThrow(tooLarge)
    expect(visits).toBeLessThan(1_000_000)
  })

  it.each([Schema.Struct({ id: Schema.Number }), z.object({ id: z.number() })])(
    "is no fault in a field that the Schema drops",
    (schema) => expect(Codec.encode(schema, { id: 1, rest: doubled(100) }, "output").text).toBe('{"id":1}')
  )

  it("is told from one that refers to itself, or that only shares its parts", () => {
    const cyclic = [doubled(14)]
    cyclic.push(cyclic, cyclic)
    expect(() => Codec.encode(undefined, cyclic, "output")).toThrow("refers to itself")
    expect(Codec.encode(Tree, doubled(14), "output").text).toBe(JSON.stringify(doubled(14)))
  })

  it("fails only the task or the call that gave it, by whichever way", async () => {
    const value = doubled(100)
    const swarm = (await worldOn(() => MemoryStore.layer)()).swarm({
      dynamic: {},
      agents: { a: { tools: { big: { description: "", execute: () => value } } } },
      reducers: {
        output: { execute: () => value },
        note: { execute: (_, { post }) => post({ text: "See this.", data: value }) },
        spawn: { execute: (_, { spawn }) => spawn([{ key: "k", reducer: "output", input: value }]) },
        thrown: { execute: () => Promise.reject({ value }) }
      },
      script: [call("big"), "Done."]
    })
    const tasks = ["output", "note", "spawn", "thrown"].map((id) => ({ id, reducer: id }))
    const snapshot = await swarm.finish([...tasks, ...ask])
    expect(snapshot.run.counts).toMatchObject({ failed: 4, completed: 1 })
    for (const id of ["output", "note", "spawn"]) expect(entry(snapshot, id).error.message).toContain("the limit is")
    expect(resultsIn(swarm.requests[1])[0].text).toMatch(tooLarge)
    const other = { ...key, runId: "other", requestId: "once" }
    const calls = [
      () => swarm.run({ ...other, tasks: [{ ...tasks[0], input: value }] }),
      () => swarm.run({ ...other, tasks, context: value }),
      () => swarm.fork(key, { requestId: "once", edits: { output: { output: value } } })
    ]
    for (const refused of calls) expect((await rejection(refused())).message).toMatch(tooLarge)
  })
})
