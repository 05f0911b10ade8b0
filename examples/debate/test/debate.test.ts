import { expect, it } from "@effect/vitest"
import { copyOf, provider } from "./support.ts"

const evidenceOf = (sides: Record<string, Array<string>>) => ({
  "evidence.ts": `
export const question = "Tea or coffee?"
export const options = ["tea", "coffee"]
export const evidence = Object.entries(${JSON.stringify(sides)}).flatMap(([angle, sides]) =>
  sides.map((favours) => ({ angle, favours, text: "A point." })))`
})

const votesIn = (report: string) => [...report.matchAll(/votes (\w+)/g)].map(([, vote]) => vote)

it("each debater claims its own angle, and the dissenter is won over by what the others cite", async (test) => {
  const { code, stdout } = await copyOf(test, "debate").run("run", "example")
  expect(code).toBe(0)
  for (const angle of ["cost", "quality", "upkeep"]) expect(stdout).toContain(`On ${angle},`)
  expect(votesIn(stdout).slice(0, 3).toSorted()).toEqual(["Elasticsearch", "Postgres", "Postgres"])
  expect(stdout).toContain("Verdict after round 2: Postgres.")
  expect(stdout).toContain("offline stand-in")
})

it("a lone debater with more evidence wins the majority over", async (test) => {
  const files = evidenceOf({ price: ["tea"], taste: ["tea"], vigour: ["coffee", "coffee", "coffee"] })
  const { stdout } = await copyOf(test, "debate", files).run("run", "example")
  expect(votesIn(stdout).slice(0, 3).toSorted()).toEqual(["coffee", "tea", "tea"])
  expect(stdout).toContain("Verdict after round 2: coffee.")
})

it("even evidence moves nobody, and running out of rounds is no agreement", async (test) => {
  const files = evidenceOf({ price: ["tea"], vigour: ["coffee"] })
  const { stdout } = await copyOf(test, "debate", files).run("run", "example")
  expect(stdout).toContain("Verdict after round 3: no agreement.")
})

it("--model gives the debate to a provider, whose notes can't steer the terminal", async (test) => {
  const vote = { kind: "result", text: "Typos\u001b[2J\nmatter.", data: '{"vote":"Elasticsearch"}' }
  const { env, requests } = await provider(test, ({ messages }) =>
    messages.at(-1).role === "tool" ? "Done." : { name: "blackboard_post", arguments: vote }
  )
  const { code, stdout } = await copyOf(test, "debate", {}, env).run("run", "example", "--model", "openai-compatible:m")
  expect(code).toBe(0)
  expect(JSON.stringify(requests[0].messages)).toContain("Nobody on call has run Elasticsearch.")
  expect(stdout).toContain("Verdict after round 1: Elasticsearch.")
  expect(stdout).toContain("The model is openai-compatible:m.")
  expect(stdout).not.toMatch(/stand-in|\n\s*matter/)
  expect(stdout).not.toContain("\u001b")
})

it("a provider that refuses every call gives a partial run with its reason, and no verdict", async (test) => {
  const { env } = await provider(test, () => 404)
  const { code, stdout } = await copyOf(test, "debate", {}, env).run("run", "example", "--model", "openai-compatible:m")
  expect(code).toBe(2)
  expect(stdout).toContain("No such model.")
  expect(stdout).not.toContain("Verdict")
})
