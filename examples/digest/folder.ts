import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { createReadStream } from "node:fs"
import * as fs from "node:fs/promises"
import { dirname, isAbsolute, join, posix, relative, resolve, sep } from "node:path"
import { type Listing, maxFileBytes, type Page } from "./schemas.ts"

export class Unreadable extends Data.TaggedError("Unreadable")<{ readonly message: string }> {}

const reasons: Readonly<Record<string, string>> = {
  ENOENT: "It does not exist.",
  ENOTDIR: "It is not a folder.",
  EACCES: "Permission is denied.",
  ELOOP: "It is a symbolic link that loops.",
  ENAMETOOLONG: "Its path is too long.",
  ERR_ENCODING_INVALID_ENCODED_DATA: "It is not UTF-8 text. If it is text, save it as UTF-8."
}

/** Node's own messages hold absolute paths, which the model has no need to see. */
const unreadable = (error: unknown) => {
  if (error instanceof Unreadable) return error
  const code = String(Predicate.hasProperty(error, "code") ? error.code : error)
  return new Unreadable({ message: reasons[code] ?? `It cannot be read (${code}).` })
}

const attempt = <A>(work: () => Promise<A>) => Effect.tryPromise({ try: work, catch: unreadable })

const isDocument = (name: string) => /\.(md|markdown|mdx|txt)$/i.test(name)

const isIgnored = (name: string) => name.startsWith(".") || name === "node_modules"

const isOutside = (root: string, path: string) => {
  const route = relative(root, path)
  return isAbsolute(route) || route.split(sep)[0] === ".."
}

/** The folder's real path, which every other function here takes as `root`. */
export const open = (folder: string): Effect.Effect<string, Unreadable> =>
  attempt(() => fs.readdir(folder).then(() => fs.realpath(folder))).pipe(
    Effect.mapError(({ message }) => new Unreadable({ message: `The folder "${folder}" cannot be used. ${message}` }))
  )

const byName = new Intl.Collator("en", { numeric: true }).compare

/** The Markdown and text files at any depth. Hidden names and node_modules are passed over. */
export const list = (root: string): Effect.Effect<Listing, Unreadable> =>
  attempt(async () => {
    const paths: Array<string> = []
    const skipped: Array<Listing["skipped"][number]> = []
    const visit = async (folder: string) => {
      const entries = await fs.readdir(join(root, folder), { withFileTypes: true })
      for (const entry of entries.filter(({ name }) => !isIgnored(name)).toSorted((a, b) => byName(a.name, b.name))) {
        const path = posix.join(folder, entry.name)
        const skip = (reason: string) => skipped.push({ path, reason })
        const target = entry.isSymbolicLink() ? await fs.stat(join(root, path)).catch(() => undefined) : undefined
        if (entry.isDirectory()) await visit(path).catch((error) => skip(unreadable(error).message))
        else if (target?.isDirectory()) skip("Symbolic links to folders are not followed.")
        else if (isDocument(entry.name)) paths.push(path)
      }
    }
    await visit("")
    return { paths, skipped }
  })

/** A model chooses the path, so it is checked as written, and again once its symbolic links are followed. */
const confine = async (root: string, path: string) => {
  const check = (file: string) => {
    if (isOutside(root, file)) throw new Unreadable({ message: "It leads outside the folder, so it is not read." })
    if (isDocument(path) && !relative(root, file).split(sep).some(isIgnored)) return file
    throw new Unreadable({ message: "Only the folder's visible Markdown and text files are read." })
  }
  return check(await fs.realpath(check(resolve(root, path))))
}

/** Up to `length` bytes of a file's text, ending on a whole character. */
export const read = (root: string, path: string, offset: number, length: number): Effect.Effect<Page, Unreadable> =>
  attempt(async () => {
    const file = await confine(root, path)
    const stats = await fs.stat(file)
    if (!stats.isFile()) throw new Unreadable({ message: "It is not a regular file." })
    const bytes = Buffer.concat(await createReadStream(file, { start: offset, end: offset + length - 1 }).toArray())
    const hasMore = offset + bytes.length < stats.size
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes, { stream: hasMore })
    if (text.includes("\0")) throw new Unreadable({ message: "It holds NUL bytes, so it is not UTF-8 text." })
    const next = hasMore ? offset + Buffer.byteLength(text) : undefined
    return { text: text.replace(/^\uFEFF/, ""), size: stats.size, next }
  })

export const readAll = (root: string, path: string): Effect.Effect<Page, Unreadable> =>
  read(root, path, 0, maxFileBytes)

/** Whether something is at this absolute path. Of a path that leads out of the folder, it says only that. */
export const locate = async (root: string, path: string): Promise<"found" | "missing" | "outside"> => {
  if (isOutside(root, path)) return "outside"
  const real = await fs.realpath(path).catch(() => undefined)
  if (real !== undefined) return isOutside(root, real) ? "outside" : "found"
  return path !== root && (await locate(root, dirname(path))) === "outside" ? "outside" : "missing"
}
