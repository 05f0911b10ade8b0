// Where a store's dashboards were served. Each port has its own file, which only the process that listens on it writes.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Order from "effect/Order"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { isAbsolute, join } from "node:path"
import { messageOf } from "../terminal/CommandError.ts"
import * as Screen from "../terminal/Screen.ts"

const Address = Schema.Struct({
  port: Schema.Int.pipe(Schema.between(1, 65_535)),
  /** Only one that was made at random. */
  token: Schema.optional(Schema.String.pipe(Schema.pattern(/^[\w-]{32,}$/))),
  /** `--port` chose it, so it is left free for the next command that does. */
  isReserved: Schema.Boolean,
  /** What was served there, from the general to the particular. */
  subject: Schema.Array(Schema.String),
  pid: Schema.Int.pipe(Schema.positive()),
  startedAt: Schema.Number
})
export type Address = typeof Address.Type

const decode = Schema.decodeUnknownOption(Schema.parseJson(Address))

const folder = () => {
  const { XDG_STATE_HOME = "" } = process.env
  const state = isAbsolute(XDG_STATE_HOME) ? XDG_STATE_HOME : join(homedir(), ".local", "state")
  if (!isAbsolute(state)) throw new Error("There is no home folder")
  return join(state, "effect-swarm", "dashboards")
}

const fileOf = (store: string, port: number) => join(folder(), `${port}-${store}.json`)

/** A token that others could have read or written is no secret. */
const isPrivate = (file: string) => {
  const { mode, uid } = statSync(file)
  return process.getuid === undefined || (uid === process.getuid() && (mode & 0o077) === 0)
}

/** A file that is missing or damaged gives nothing. */
export const find = (store: string, port: number): Address | undefined =>
  Either.try(() => fileOf(store, port)).pipe(
    Either.getRight,
    Option.flatMap(Option.liftThrowable((file) => isPrivate(file) && readFileSync(file, "utf8"))),
    Option.flatMap(decode),
    Option.filter((address) => address.port === port),
    Option.getOrUndefined
  )

const likeness = (subject: ReadonlyArray<string>, { subject: other }: Address) => {
  const difference = subject.findIndex((part, index) => part !== other[index])
  return difference === -1 ? subject.length : difference
}

/** The addresses to try without `--port`: first those that served most nearly the same, and of these the latest. */
export const candidates = (store: string, subject: ReadonlyArray<string>): Array<Address> =>
  Either.getOrElse(
    Either.try(() => readdirSync(folder())),
    () => []
  )
    .filter((name) => name.endsWith(`-${store}.json`))
    .flatMap((name) => find(store, parseInt(name)) ?? [])
    .filter(({ isReserved }) => !isReserved)
    .toSorted(
      Order.reverse(
        Order.mapInput(
          Order.tuple(Order.number, Order.number),
          (address: Address) => [likeness(subject, address), address.startedAt] as const
        )
      )
    )

/** Whether the process that served there lives. After a restart, as of a container, this one may have its id. */
export const isInUse = ({ pid }: Address): boolean =>
  pid !== process.pid && Either.isRight(Either.try(() => process.kill(pid, 0)))

/** The dashboard works without its record, so a failure is only told. */
const orTell = (problem: string, write: () => void): Effect.Effect<void> =>
  Effect.catchAll(Effect.try({ try: write, catch: messageOf }), (reason) =>
    Screen.note(Screen.oneLine(`${problem}: ${reason}`))
  )

export const remember = (store: string, address: Address): Effect.Effect<void> =>
  orTell("The dashboard's address cannot be saved, so the next start may have another", () => {
    mkdirSync(folder(), { recursive: true, mode: 0o700 })
    const draft = join(folder(), `${address.port}-${randomUUID()}.tmp`)
    try {
      writeFileSync(draft, JSON.stringify(address), { mode: 0o600, flag: "wx" })
      renameSync(draft, fileOf(store, address.port))
    } finally {
      rmSync(draft, { force: true })
    }
  })

export const forget = (store: string, port: number): Effect.Effect<void> =>
  orTell("The dashboard's old token cannot be removed", () => rmSync(fileOf(store, port), { force: true }))
