/** Text as it is compared: without case, width or Latin accents. */
export const folded = (text: string): string =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC")
    .toLowerCase()
    .replaceAll("ς", "σ")
    .replaceAll("ß", "ss")

const unspaced =
  "\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Hangul}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}"

const letter = "[\\p{L}\\p{N}\\p{M}]"

const runs = new RegExp(
  `((?:(?=${letter})[${unspaced}])+)|(?:(?![${unspaced}])${letter})+|\\p{Extended_Pictographic}`,
  "gu"
)

/**
 * A text's words. A script that doesn't part its words by spaces gives each pair of characters, and with `singles` each
 * character too. That needs no dictionary, so it is the same on every machine.
 */
export const wordsOf = (text: string, singles = false): Array<string> =>
  [...folded(text).matchAll(runs)].flatMap(([run, dense]) => {
    const characters = dense === undefined ? [run] : [...run]
    const pairs = characters.slice(1).map((second, index) => characters[index] + second)
    return pairs.length === 0 ? characters : singles ? [...characters, ...pairs] : pairs
  })

export const quoted = (text: string): string => JSON.stringify(text)

const shown = 20

export const listed = (names: ReadonlyArray<string | number>): string =>
  names.length === 0
    ? "none"
    : names
        .slice(0, shown)
        .map((name) => JSON.stringify(name))
        .join(", ") + (names.length > shown ? `, and ${names.length - shown} more` : "")
