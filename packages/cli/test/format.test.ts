import { expect, it } from "vitest"
import { waiting } from "../src/terminal/Format.ts"

it("says in full why a task waits", () => {
  const stalled = `No runner has the group "gpu" and ${"the same version ".repeat(10)}of the binding.`
  expect([waiting("pending", stalled), waiting("waiting", "a slot")]).toEqual([stalled, "Waits for a slot."])
})
