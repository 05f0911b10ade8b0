import { expect, it } from "vitest"
import { error, waiting } from "../src/terminal/Format.ts"

it("says in full why a task waits", () => {
  const stalled = `No runner has the group "gpu" and ${"the same version ".repeat(10)}of the binding.`
  expect(waiting({ status: "pending", waitingFor: stalled })).toBe(stalled)
  expect(waiting({ status: "waiting", waitingFor: "a slot" })).toBe("Waits for a slot.")
  expect(waiting({ status: "pending", waitingFor: 'the limit "k"', limit: "k" })).toBe('Waits for the limit "k".')
})

it("words an error's remedies by their kind, and leaves all other text as it is", () => {
  const message = "Try X. (Its hook went wrong too.) Try Y."
  const remedies = [
    { kind: "set-variable", value: "KEY", text: "Try X." },
    { kind: "from-a-later-release", text: "Try Y." }
  ]
  expect(error({ _tag: "E", message, remedies })).toBe("E: Set KEY. (Its hook went wrong too.) Try Y.")
  expect(error({ _tag: "E", message: "atSequence is off. Fork it later." })).toBe(
    "E: atSequence is off. Fork it later."
  )
})
