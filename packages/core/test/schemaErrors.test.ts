import { SchemaErrors } from "@effect-swarm/core/internal"
import { Schema } from "effect"
import { expect, test } from "vitest"

const { Number: Num, Struct, optional } = Schema

const faultOf = (schema, value) => Schema.decodeUnknownEither(schema, { errors: "all" })(value).left

const Point = Struct({ x: Num })

test.each([
  [Struct({ a: optional(Num) }), { a: "1" }, 'a: Expected number, actual "1"'],
  [Struct({ a: optional(Point) }), { a: {} }, "a.x: is missing"],
  [Struct({ a: optional(Point) }), { a: 1 }, "a: Expected an object, actual 1"],
  [Struct({ a: Schema.Undefined, b: Num }), { a: 1 }, "a: Expected undefined, actual 1; b: is missing"],
  [Schema.Array(Schema.parseJson(Point)), ["1"], "0: Expected an object, actual 1"],
  [Schema.Union(Schema.TaggedStruct("A", {}), Schema.TaggedStruct("B", {})), 1, "Expected an object, actual 1"],
  [Point.annotations({ identifier: "Point" }), 1, "Expected Point, actual 1"],
  [Point.annotations({ message: () => "Give a point" }), 1, "Give a point"],
  [
    Struct({ a: Num.pipe(Schema.filter(() => "Expected undefined, actual one")), b: Num }),
    { a: 1 },
    "a: Expected undefined, actual one; b: is missing"
  ]
])("a fault is told once, with its path: %#", (schema, value, told) =>
  expect(SchemaErrors.explain(faultOf(schema, value))).toBe(told)
)

test("an optional field with a message of its own shows nothing of its value", () => {
  const Headers = Schema.Record({ key: Schema.String, value: Num.annotations({ message: () => "must hold numbers" }) })
  const fault = faultOf(Struct({ headers: optional(Headers) }), { headers: { secret: "secret" } })
  expect(SchemaErrors.explain(fault, SchemaErrors.showOption)).toBe("headers must hold numbers")
})
