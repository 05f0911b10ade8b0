import { Arbitrary, FastCheck, Schema } from "effect"
import { expect, test } from "vitest"
import { Event } from "../src/domain/Event.ts"
import { guardOf } from "../src/values/Guard.ts"

const spoilers = [undefined, null, 1.5, -1, "text", true, [], [1], {}]

/** Every way to replace one value inside a piece of JSON. */
const spoiled = (value) => [
  ...spoilers,
  ...Object.keys(typeof value === "object" ? (value ?? {}) : {})
    .slice(0, 20)
    .flatMap((key) => spoiled(value[key]).map((part) => Object.assign(structuredClone(value), { [key]: part })))
]

test.each(Event.members.map((member) => [member.fields.type.literals[0], member]))(
  "the guard of %s agrees with its Schema",
  (_, schema) => {
    const [guard, is] = [guardOf(schema.ast), Schema.is(schema)]
    const [sample] = FastCheck.sample(Arbitrary.make(schema), { seed: 1, numRuns: 1 })
    const cases = JSON.parse(JSON.stringify([sample, ...spoiled(sample).slice(0, 600)]))
    expect(cases.filter((each) => guard(each) !== is(each))).toEqual([])
    expect(cases.some((each) => !guard(each))).toBe(true)
  }
)
