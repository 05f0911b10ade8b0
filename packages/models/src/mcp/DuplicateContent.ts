// Servers repeat structured content as JSON, YAML, Python, labelled lines or a table. These differ in punctuation, so
// only words are compared. A value counts only beside its name: in a long text, it may well occur by chance.
import * as Predicate from "effect/Predicate"

/** A value of this many characters doesn't occur by chance. */
export const distinctive = 40

/** How many characters one result's searches may pass over. Past it, the data counts as not repeated. */
const searchLimit = 2 ** 28

/** Each word and number with a space before it. */
const wordsOf = (text: string) =>
  ` ${text.toLowerCase()} `
    .replace(/[\t\n\r"'`,:;|=*#_\\{}[\]()]+|[-.](?!\d)/g, " ")
    .replace(/(?<=\d)\.0+(?= )/g, "")
    .replace(/ none(?= )/g, " null")
    .replace(/ {2,}/g, " ")
    .trimEnd()

const unescaped = (text: string) =>
  text.replace(/\\(?:u[\da-fA-F]{4}|[\\/bfnrt])/g, (escape) => String(JSON.parse(`"${escape}"`)))

const flattened = (value: unknown): string => {
  if (Array.isArray(value)) return value.map(flattened).join(" ")
  return Predicate.isRecord(value) ? flattened(Object.entries(value)) : String(value)
}

const phraseOf = (value: unknown) => wordsOf(flattened(value))

const hasNames = (value: unknown): boolean =>
  Array.isArray(value) ? value.some(hasNames) : Predicate.isRecord(value) && Object.keys(value).length > 0

/** The strings in a value that are all punctuation. */
const marksOf = (value: unknown): ReadonlyArray<string> => {
  if (Predicate.isObject(value)) return Object.values(value).flatMap(marksOf)
  return Predicate.isString(value) && wordsOf(value) === "" ? [value] : []
}

/** Makes a function that tells whether these words hold a value. */
const searcher = (words: string) => {
  const text = `${words} `
  let left = searchLimit

  /** Each search gives where its match ends, or `Infinity`. */
  const findPhrase = (phrase: string, from: number) => {
    if (from === Infinity || left < 0) return Infinity
    const at = text.indexOf(`${phrase} `, from)
    left -= (at === -1 ? text.length : at) - from
    return at === -1 ? Infinity : at + phrase.length
  }

  const findFields = (record: object, from: number) =>
    Object.entries(record).reduce((end, [name, value]) => {
      if (end === Infinity) return end
      const found = hasNames(value) ? find(value, findPhrase(wordsOf(name), from)) : find([name, value], from)
      return Math.max(end, found)
    }, from)

  const findTable = (rows: ReadonlyArray<unknown>, from: number) =>
    from < Infinity && rows.every(Predicate.isRecord)
      ? findPhrase(phraseOf([Object.keys(rows[0] ?? {}), rows.map((row) => Object.values(row))]), from)
      : Infinity

  const find = (value: unknown, from: number): number => {
    if (!hasNames(value)) return findPhrase(phraseOf(value), from)
    const end = Array.isArray(value)
      ? value.reduce((after: number, item) => find(item, after), from)
      : findFields(Object(value), from)
    return end === Infinity ? findTable([value].flat(), from) : end
  }

  return (value: unknown) => findPhrase(phraseOf(value), 0) < Infinity || find(value, 0) < Infinity
}

export interface Repeats {
  /** Whether the texts hold each of the value's fields, with its name. */
  readonly has: (value: unknown) => boolean
  /** Whether they surely hold the value, though no name goes before it. */
  readonly hasUnnamed: (value: unknown) => boolean
}

export const repeatsIn = (texts: ReadonlyArray<string>): Repeats => {
  const text = texts.join("\n")
  const forms = [...new Set([unescaped(text), text])]
  const readings = forms.map(wordsOf)
  const searchers = readings.map(searcher)
  const wholes = new Set([...readings, ...texts.map(wordsOf)])
  const has = (value: unknown) =>
    searchers.some((holds) => holds(value)) &&
    [...new Set(marksOf(value))].every((mark) => forms.some((form) => form.includes(mark)))
  return {
    has,
    hasUnnamed: (value) => {
      const phrase = phraseOf(value)
      if (phrase === "") return texts.includes(Predicate.isString(value) ? value : JSON.stringify(value))
      return wholes.has(phrase) || ((hasNames(value) || phrase.length >= distinctive) && has(value))
    }
  }
}
