import * as Encoding from "effect/Encoding"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { process } from "./Process.ts"

// The one place where secrets are taken out of an error's text.

const mask = "[redacted]"

/** Whether a field, a variable, a header, a flag or a query's parameter is named as a secret would be. */
export const isSecretName = (name: string): boolean =>
  /(key|token|secret|password|passwd|passphrase|pwd|pass|credentials?|auth|authorization|cookie|signature|\bsig|[_-]pat)$/i.test(
    name
  )

/** A URL's user and password run to the last `@` of the word, as those that were not percent-encoded may hold anything. */
const inUrl = /(:\/\/[^\s:/@]{0,256}:)(?!\d+[/?#])\S{1,1024}@/g
const asUser = /(https?:\/\/|:\/\/(?=[\w.~%-]{20}))[\w.~%-]{1,1024}@/g
const inQuery = /([?&][\w-]{1,64}=)[^\s&"']+/g
/** A part of the value may be masked already. */
const inHeader = /\b(Bearer |(?<=authorization["':=\s]{1,6})Basic )[\w.~+/=[\]-]{8,}/gi

const providerKey = /\bsk-[\w*-]{8,}|\bAIza[\w-]{20,}/g

const mostValues = 10_000

const entriesOf = (value: object): Iterable<readonly [unknown, unknown]> =>
  value instanceof Map || value instanceof Set || value instanceof Headers
    ? value.entries()
    : Object.entries(Object.getOwnPropertyDescriptors(value)).map(([name, field]) => [name, field.value] as const)

const isData = (value: object) =>
  [null, Object.prototype, Array.prototype, Map.prototype, Set.prototype].includes(Object.getPrototypeOf(value))

const textsOf = (bytes: Uint8Array) => [
  new TextDecoder().decode(bytes),
  Encoding.encodeHex(bytes),
  Encoding.encodeBase64(bytes)
]

/** Every text and long number in plain data. In an instance, such as a client, only what has a secret's name. */
const textsIn = (roots: Iterable<unknown>) => {
  const texts: Array<string> = []
  const queue = new Map<unknown, boolean>(Array.from(roots, (root) => [root, true]))
  for (const [value, counts] of queue) {
    if (Redacted.isRedacted(value)) queue.set(Redacted.value(value), true)
    else if (value instanceof URL) texts.push(value.password)
    else if (value instanceof Uint8Array) texts.push(...(counts && value.length <= 1024 ? textsOf(value) : []))
    else if (typeof value === "number" && counts && value >= 100_000) texts.push(String(value))
    else if (Predicate.isRecord(value) || Array.isArray(value)) {
      if (ArrayBuffer.isView(value)) continue
      const isPlain = counts && isData(value)
      for (const [name, item] of entriesOf(value)) {
        const isSecret = isPlain || (typeof name === "string" && isSecretName(name))
        if (typeof item !== "string") void (queue.size < mostValues && !queue.has(item) && queue.set(item, isSecret))
        else if (isSecret) texts.push(item)
      }
    } else if (typeof value === "string") texts.push(value)
  }
  return texts
}

/** The base64 of a text by itself, and what stays of it at each offset within a longer one. */
const base64sOf = (text: string) => {
  const { length } = new TextEncoder().encode(text)
  const within = (offset: number) =>
    Encoding.encodeBase64(" ".repeat(offset) + text).slice(
      Math.ceil((offset * 4) / 3),
      Math.floor(((offset + length) * 4) / 3)
    )
  return [Encoding.encodeBase64(text), ...[0, 1, 2].map(within)]
}

/** The secret's own parts, and the forms in which a request or a message carries it. */
const formsOf = (secret: string) => {
  const part = /^(?:Bearer|Basic|Token) (.+)|:\/\/[^:/@]*:(.+)@/is.exec(secret)
  return [secret, part?.[1] ?? part?.[2] ?? ""]
    .filter(({ length }) => length >= 4)
    .flatMap((text) => [
      text,
      JSON.stringify(text).slice(1, -1),
      JSON.stringify(text).slice(1, -1).replaceAll("/", "\\/"),
      new URLSearchParams({ "": text }).toString().slice(1),
      encodeURIComponent(text.replace(/\p{Cs}/gu, "")),
      ...(text.length >= 8 ? base64sOf(text) : [])
    ])
}

const inEnvironment = () =>
  Object.entries(process?.env ?? {}).flatMap(([name, value = ""]) =>
    value.length >= 8 && name.split("_").some(isSecretName) && !/^((OLD)?PWD|SSH_AUTH_SOCK)$/.test(name) ? [value] : []
  )

const isWordAt = (text: string, at: number) => /\w/.test(text[at] ?? "")

/** Makes a function that takes these secrets out of a text. One of under four characters is a placeholder, and is left. */
export const remover = (secrets: ReadonlyArray<string>): ((text: string) => string) => {
  // One secret may be a part of another.
  const forms = [...new Set(secrets.flatMap(formsOf))].toSorted((a, b) => b.length - a.length)
  // A short one may also be part of a word, which stays readable.
  const remove = (text: string, form: string) =>
    text.replaceAll(form, (found, at: number) =>
      found.length < 8 && (isWordAt(text, at - 1) || isWordAt(text, at + found.length)) ? found : mask
    )
  return (text) => forms.reduce(remove, text)
}

/**
 * Makes a function that takes out of a text: every value in `holders`, the values of environment variables with a
 * secret's name, credentials in a URL or a header, and what looks like a provider's key.
 */
export const cleaner = (holders: Iterable<unknown> = []): ((text: string) => string) => {
  const remove = remover([...textsIn(holders), ...inEnvironment()])
  return (text) =>
    remove(text)
      .replace(inUrl, `$1${mask}@`)
      .replace(asUser, `$1${mask}@`)
      .replace(inQuery, (pair, name: string) => (isSecretName(name.slice(1, -1)) ? name + mask : pair))
      .replace(inHeader, `$1${mask}`)
      .replace(providerKey, mask)
}
