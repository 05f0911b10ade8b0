import MarkdownIt from "markdown-it"
import { stripVTControlCharacters } from "node:util"

const parser = new MarkdownIt({ html: true })
// Targets are wanted as they were written, and are never rendered.
parser.normalizeLink = (target) => target
parser.validateLink = () => true

type Token = ReturnType<typeof parser.parse>[number]

/**
 * A log's colours go, front matter becomes blank lines, and a footnote plain text, since `[^1]: Word` would read as a
 * link to "Word".
 */
const parse = (text: string) =>
  parser.parse(
    stripVTControlCharacters(text)
      .replace(/\r\n?/g, "\n")
      .replace(/^---\n(?=[\w-]+:)[^]*?\n---(?=\n|$)/, (matter) => matter.replace(/[^\n]/g, ""))
      .replace(/^\[\^[^\]\n]+\]:/gm, "\\$&"),
    {}
  )

export interface Link {
  readonly line: number
  readonly target: string
}

const inHtml = /<!--[^]*?(?:-->|$)|<(?:a|img|source)\s(?:[^<>]*?\s)?(?:href|src)=(["'])(.*?)\1/gi

const linesIn = (text: string) => text.split("\n").length - 1

/** Inline and reference links, images, and those in HTML tags. Code and comments hold none. */
export const linksIn = (text: string): Array<Link> => {
  const links: Array<Link> = []
  let line = 1
  for (const token of parse(text).flatMap((block) => [block, ...(block.children ?? [])])) {
    if (token.map) line = token.map[0] + 1
    if (token.type === "softbreak" || token.type === "hardbreak") line++
    const target = token.attrGet("href") ?? token.attrGet("src")
    if (target) links.push({ line, target: String(target) })
    if (!token.type.startsWith("html_")) continue
    let counted = 0
    for (const { 2: url, index } of token.content.matchAll(inHtml)) {
      line += linesIn(token.content.slice(counted, index))
      counted = index
      if (url) links.push({ line, target: parser.utils.unescapeAll(url) })
    }
    line += linesIn(token.content.slice(counted))
  }
  return links
}

const plainText = ({ children }: Token) =>
  (children ?? [])
    .map(({ content, type }) =>
      type === "text" || type === "code_inline" ? content : type.endsWith("break") ? " " : ""
    )
    .join("")
    .trim()

/** The text of the headings and of the paragraphs, without markup. */
export const proseOf = (text: string): { headings: Array<string>; paragraphs: Array<string> } => {
  const tokens = parse(text)
  const after = (opening: string) => tokens.filter((_, index) => tokens[index - 1]?.type === opening).map(plainText)
  return { headings: after("heading_open").filter(Boolean), paragraphs: after("paragraph_open").filter(Boolean) }
}
