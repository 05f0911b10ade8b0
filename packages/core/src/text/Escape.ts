// The one place where anyone's text is made safe to show. The escapes are JSON's own, so JSON text keeps its meaning.

/** Control characters, line separators, and all that draws nothing: zero-width, direction and tag characters. */
const unseen = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800\ufff9-\ufffb]/gu

/** What selects or joins the parts of an emoji. */
const inEmoji =
  /(?<=\p{Extended_Pictographic})\ufe0f|(?<=\p{Emoji})\ufe0f(?=\u20e3)|(?<=\p{Extended_Pictographic}[\ufe0f\p{Emoji_Modifier}]?)\u200d(?=\p{Extended_Pictographic})/uy

/** Layout, and the joiners with which Persian and the scripts of India spell their words. */
const inProse = /[\n\t]|(?<=[\p{L}\p{M}])(?<!\p{Script=Latin})[\u200c\u200d](?=[\p{L}\p{M}])/uy

const escape = (char: string) =>
  char === "\n"
    ? "\\n"
    : char
        .split("")
        .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
        .join("")

const escapeExcept = (text: string, kept: ReadonlyArray<RegExp>) =>
  text.replace(unseen, (char, at: number) =>
    kept.some((pattern) => Object.assign(pattern, { lastIndex: at }).test(text)) ? char : escape(char)
  )

/** For ids, arguments and anything else that is shown within a line. */
export const oneLine = (text: string): string => escapeExcept(text, [inEmoji])

/** For prose and laid-out JSON, which keep their line breaks and tabs. */
export const multiline = (text: string): string => escapeExcept(text.replaceAll("\r\n", "\n"), [inEmoji, inProse])
