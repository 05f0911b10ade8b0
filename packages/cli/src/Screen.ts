import * as Effect from "effect/Effect"

// Control characters, line separators, and the marks that reorder text.
const unsafe = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu

const escape = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`

/** Makes anyone's text safe to print within a line, by showing its control characters as escapes. */
export const oneLine = (text: string): string => text.replace(unsafe, (char) => (char === "\n" ? "\\n" : escape(char)))

const printable = (text: string) =>
  text.replaceAll("\r\n", "\n").replace(unsafe, (char) => (char === "\n" || char === "\t" ? char : escape(char)))

/** Hides the password in a store's URL, even a malformed one. */
export const masked = (text: string): string =>
  text.replace(/(?<!https?)(:\/\/[^\s:/]*:).*@/g, "$1***@").replace(/(password=)[^&\s]*/gi, "$1***")

export const toJson = (value: unknown, indent?: number): string =>
  JSON.stringify(
    value,
    (_, item: unknown) => (item instanceof Uint8Array ? { $bytes: Buffer.from(item).toString("base64") } : item),
    indent
  )

const { stderr, stdout } = process
const writeOut = stdout.write.bind(stdout)

/** Whether a person is watching both streams. */
export const isLive: boolean = stdout.isTTY && stderr.isTTY && process.env.TERM !== "dumb"

let statusShown = false

/** Shows a line that the next one replaces. Wrapping is off meanwhile, so the terminal cuts it to fit. */
export const status = (line: string): void => {
  if (!statusShown && line === "") return
  stderr.write(`\r\u001b[K\u001b[?7l${oneLine(line)}\u001b[?7h\r`)
  statusShown = line !== ""
}

/** Prints results on stdout, at the reader's pace. The escapes that it adds are JSON's own, so JSON stays the same. */
export const print = (lines: Iterable<string>): Effect.Effect<void> =>
  Effect.async((resume) => {
    status("")
    writeOut([...lines].map((line) => `${printable(line)}\n`).join(""), () => resume(Effect.void))
  })

export const printJson = (value: unknown): Effect.Effect<void> => print([toJson(value, 2)])

/** Prints a result as JSON or as lines. */
export const report = (json: boolean, value: unknown, lines: ReadonlyArray<string>): Effect.Effect<void> =>
  json ? printJson(value) : print(lines)

export const unsafeNote = (text: string): void => {
  status("")
  stderr.write(`${printable(text)}\n`)
}

/** Prints progress, advice and errors on stderr. */
export const note = (text: string): Effect.Effect<void> => Effect.sync(() => unsafeNote(text))

/** Sends whatever else is written to stdout, such as a module's `console.log`, to stderr. */
export const reserveStdout = (): void => {
  stdout.write = stderr.write.bind(stderr)
}

export const whenFlushed = (then: () => void): void => void writeOut("", () => stderr.write("", then))
