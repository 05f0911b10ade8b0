import * as Either from "effect/Either"

/** `shown` is the address without its password, for messages. */
export type StoreAddress =
  | { readonly kind: "sqlite"; readonly shown: string; readonly path: string }
  | {
      readonly kind: "postgres"
      readonly shown: string
      readonly url: string
      readonly schema: string | undefined
      readonly durable: boolean | undefined
    }
  | {
      readonly kind: "redis"
      readonly shown: string
      readonly url: string
      readonly prefix: string | undefined
      readonly durable: boolean | undefined
    }

export type Kind = StoreAddress["kind"]

const forms: Record<Kind, string> = {
  sqlite: "a file's path",
  postgres: "a URL like postgres://user:password@host:5432/database",
  redis: "a URL like redis://user:password@host:6379/0, or rediss:// for TLS"
}

const anyForm = "a file's path, or a URL that starts with postgres://, redis:// or rediss://"

/** What a file system would take for a new file's name, though nobody means it as one. */
const mistakes: ReadonlyArray<readonly [pattern: RegExp, reason: string]> = [
  [/^(undefined|null)?$/, "is empty or was never set"],
  [/\0/, "holds U+0000"],
  [/^["'`“‘]|["'`”’]$/, "still has its quotes on: remove them"],
  [/^~[\w.-]*([/\\]|$)/, "starts with ~, which only a shell expands: write the home folder out"],
  [/^(\$[({\w]|%\w+%)/, "starts with a variable that was not expanded"],
  [/^jdbc:/i, 'starts with "jdbc:"'],
  [/^(file|sqlite3?):/i, "is a file's URL: leave out the scheme"],
  [/^[\w ]+=/, "is a list of settings, or an assignment"],
  [/:\/\/|(^|[/\\])(postgres(ql)?|rediss?):|^[a-z][\w+.-]+:\//i, "is a URL that no store reads"],
  [/^[^/\\]*:[^\\]*@|^[\w.@-]+:\d+([/?,]|$)/, "names a server without a scheme"]
]

/** Hides the password of a URL or a list of settings, even a malformed one. */
export const mask = (text: string): string =>
  text
    .replace(/((?:password|pwd)\s*=).*/is, "$1***")
    .replace(text.includes("://") ? /^(.*?:\/\/[^:@]*:).*@/s : /^([^:@]*:).*@/s, "$1***@")

/** Takes our parameters out of a URL, and leaves every other character as the driver would have had it. */
const take = (text: string, name: "schema" | "prefix") => {
  const [base = "", ...query] = text.split("?")
  const pairs = query.length === 0 ? [] : query.join("?").split("&")
  const isOurs = (pair: string) => [name, "durable"].some((key) => new URLSearchParams(pair).has(key))
  const kept = pairs.filter((pair) => !isOurs(pair))
  const ours = new URLSearchParams(pairs.filter(isOurs).join("&"))
  const durable = ours.get("durable")
  if (durable !== null && durable !== "true" && durable !== "false")
    return Either.left("has a ?durable= that is neither true nor false.")
  return Either.right({
    shown: mask(text),
    url: kept.length === 0 ? base : `${base}?${kept.join("&")}`,
    named: ours.get(name) ?? undefined,
    durable: durable === null ? undefined : durable === "true"
  })
}

// The drivers read a malformed URL as something else, and their errors then quote parts of the password.
const malformed = (kind: Kind) =>
  Either.left(`is not a valid URL. Give ${forms[kind]}, and percent-encode any / ? # or @ in its parts.`)

const hasStrayAt = (url: URL) => [url.pathname, url.hash, ...url.searchParams.keys()].some((part) => part.includes("@"))

const postgres = (text: string): Either.Either<StoreAddress, string> => {
  // The driver allows a user without a host, for a socket that the query names.
  const parsed = URL.parse(text.replace("@/", "@socket/"))
  if (parsed === null || hasStrayAt(parsed)) return malformed("postgres")
  return Either.map(take(text, "schema"), ({ named, ...rest }) => ({ kind: "postgres", schema: named, ...rest }))
}

const redis = (text: string): Either.Either<StoreAddress, string> => {
  const parsed = URL.parse(text)
  if (!parsed?.hostname || hasStrayAt(parsed) || !/^(\/\d*)?$/.test(parsed.pathname) || parsed.hash !== "")
    return malformed("redis")
  return Either.map(take(text, "prefix"), ({ named, ...rest }) => ({ kind: "redis", prefix: named, ...rest }))
}

const read = (given: string | undefined, wanted: string): Either.Either<StoreAddress, string> => {
  const text = typeof given === "string" ? given.trim() : ""
  if (/^postgres(ql)?:\/\//i.test(text)) return postgres(text)
  if (/^rediss?:\/\//i.test(text)) return redis(text)
  const reason = mistakes.find(([pattern]) => pattern.test(text))?.[1]
  if (reason !== undefined) return Either.left(`${reason}. Give ${wanted}.`)
  return Either.right({ kind: "sqlite", shown: text, path: text })
}

/** The store that a text names, or why it names none: words that follow a subject, such as "--store", and quote nothing. */
export const parse = (text: string | undefined): Either.Either<StoreAddress, string> => read(text, anyForm)

const others: Record<Kind, string> = {
  sqlite: "is not a URL",
  postgres: "is a Postgres URL, which PgStore opens",
  redis: "is a Redis URL, which RedisStore opens"
}

/** `parse`, for the option of one kind of store. */
export const parseAs = <K extends Kind>(
  kind: K,
  text: string | undefined
): Either.Either<Extract<StoreAddress, { kind: K }>, string> =>
  Either.filterOrLeft(
    read(text, forms[kind]),
    (address): address is Extract<StoreAddress, { kind: K }> => address.kind === kind,
    (address) => `${others[address.kind]}. Give ${forms[kind]}.`
  )
