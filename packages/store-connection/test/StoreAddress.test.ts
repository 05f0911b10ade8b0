import { Either } from "effect"
import { expect, it } from "vitest"
import { StoreAddress } from "../src/index.ts"

const refusal = (either) => Either.getOrThrow(Either.flip(either))

it.each([
  ".swarm/swarm.db",
  "/var/lib/a b.db",
  "C:\\data\\x.db",
  "C:/data/x.db",
  "runs-10:30.db",
  "./~/x.db",
  "me@2.db"
])("%s is a file", (path) =>
  expect(Either.getOrThrow(StoreAddress.parse(path))).toEqual({ kind: "sqlite", path, shown: path })
)

it.each([
  [
    " postgresql://me:hunter2@db/app?options=-c%20a%3Db&schema=a%20b\r\n",
    { kind: "postgres", url: "postgresql://me:hunter2@db/app?options=-c%20a%3Db", schema: "a b" }
  ],
  ["postgres://me@/app?host=/run/pg&password=hunter2", { kind: "postgres", schema: undefined }],
  [
    "rediss://:hunter2@cache/1?prefix=p&durable=false",
    { url: "rediss://:hunter2@cache/1", prefix: "p", durable: false }
  ],
  ["redis://me:hunter2@hunter2@cache", { kind: "redis", prefix: undefined, durable: undefined }]
])("%j is a server, with our parameters taken out and its password hidden", (text, expected) => {
  const address = Either.getOrThrow(StoreAddress.parse(text))
  expect(address).toMatchObject(expected)
  expect(address.shown).toMatch(/\*\*\*/)
  expect(address.shown).not.toContain("hunter2")
})

it.each([
  [undefined, "empty"],
  [" ", "empty"],
  ["undefined", "never set"],
  ['"postgres://me:hunter2@db/app"', "quotes"],
  ["'x.db'", "quotes"],
  ["jdbc:postgresql://db/app?password=hunter2", "jdbc:"],
  ["~/x.db", "home folder"],
  ["${DATABASE_URL}", "variable"],
  ["file:./dev.db", "leave out the scheme"],
  ["sqlite:///x.db", "leave out the scheme"],
  ["host=db password=hunter2", "settings"],
  ["DATABASE_URL=postgres://me:hunter2@db/app", "assignment"],
  ["mysql://me:hunter2@db/app", "no store reads"],
  ["/app/postgres:/me:hunter2@db/app", "no store reads"],
  ["me:hunter2@db/app", "without a scheme"],
  ["localhost:6379", "without a scheme"],
  ["postgres://me:1/hunter2@db/app", "percent-encode"],
  ["redis://me:1?hunter2@cache", "percent-encode"],
  ["redis://cache?durable=no", "neither true nor false"]
])("%j is refused with the cause, and without its password", (text, cause) => {
  expect(refusal(StoreAddress.parse(text))).toContain(cause)
  expect(refusal(StoreAddress.parse(text))).not.toContain("hunter2")
})

it("another store's address is refused with the store that opens it", () => {
  expect(refusal(StoreAddress.parseAs("sqlite", "postgres://db/app"))).toMatch(/PgStore.*a file's path/)
  expect(refusal(StoreAddress.parseAs("postgres", "x.db"))).toMatch(/not a URL.*postgres:\/\//)
})

it("shows a URL that has a user and no password as it is", () => {
  for (const url of ["postgres://app@localhost:5432/app", "redis://app@localhost:6379"])
    expect(StoreAddress.mask(url)).toBe(url)
})
