import { Secrets, Text } from "@effect-swarm/core/internal"
import { unescape } from "node:querystring"

const lineLength = 600

/** One short line with no key in it. */
export const scrub = (text: string, secrets: ReadonlyArray<string>): string => {
  const line = Secrets.cleaner(secrets)(text)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
  return Text.oneLine(line.length > lineLength ? `${line.slice(0, lineLength)}…` : line)
}

/** The keys among a request's headers and query. A gateway's own header may have the telling word anywhere in its name. */
export const keysAmong = (entries: Iterable<readonly [name: string, value: unknown]>): ReadonlyArray<string> =>
  [...entries]
    .filter(([name]) => Secrets.isSecretName(name) || /authorization|key|token|secret/i.test(name))
    .map(([, value]) => String(value).replace(/^(Bearer|Basic) /i, ""))

const withDecoded = (values: ReadonlyArray<string>) => values.flatMap((value) => [value, unescape(value)])

/** The password of a value that is a URL, which a server may quote by itself. */
export const passwordIn = (value: string): ReadonlyArray<string> =>
  URL.canParse(value) ? withDecoded([new URL(value).password]) : []

const isToken = (segment: string) => segment.length >= 16

/** The parts of a URL's path that are long enough to be a gateway's token. A server's 404 often quotes the path. */
export const tokensInPath = (url: string): ReadonlyArray<string> =>
  withDecoded(new URL(url).pathname.split("/").filter(isToken))

/** A URL's host and path, with those parts left out. */
export const withoutTokens = (url: string): string => {
  const { host, pathname } = new URL(url)
  const segments = pathname.split("/").filter((segment) => segment !== "")
  return [host, ...segments.map((segment) => (isToken(segment) ? "…" : segment))].join("/")
}
