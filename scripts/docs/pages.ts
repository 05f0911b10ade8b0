import GithubSlugger from "github-slugger"
import MarkdownIt from "markdown-it"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { filesMatching, root } from "../workspace.js"

export interface Block {
  /** The line of its opening fence. */
  readonly line: number
  readonly language: string
  /** The words after the language, which a renderer doesn't show. */
  readonly marks: ReadonlyArray<string>
  readonly code: string
}

export interface Page {
  /** From the root. */
  readonly path: string
  readonly blocks: ReadonlyArray<Block>
  /** The code between backticks. */
  readonly spans: ReadonlyArray<string>
  readonly links: ReadonlyArray<string>
  readonly anchors: ReadonlySet<string>
}

const markdown = new MarkdownIt({ html: true })

export const readPage = (tree: string, path: string): Page => {
  const tokens = markdown.parse(readFileSync(join(tree, path), "utf8"), {})
  const blocks = tokens
    .filter(({ type }) => type === "fence")
    .map(({ content, info, map }) => {
      const [language = "", ...marks] = info.trim().split(/\s+/)
      return { line: (map?.[0] ?? 0) + 1, language, marks, code: content }
    })
  const spans = tokens
    .flatMap(({ children }) => children ?? [])
    .filter(({ type }) => type === "code_inline")
    .map(({ content }) => content)
  const html = markdown.renderer.render(tokens, markdown.options, {})
  const links = [...html.matchAll(/<[^>]*\s(?:href|src|srcset)="([^"]*)"/g)].map(([, target = ""]) => target)
  const headings = tokens
    .filter((_, index) => tokens[index - 1]?.type === "heading_open")
    .map(({ children }) => (children ?? []).map(({ content }) => content).join(""))
  const slugger = new GithubSlugger()
  return { path, blocks, spans, links, anchors: new Set(headings.map((heading) => slugger.slug(heading))) }
}

/** Every Markdown file of the project, but for the generated reports. */
export const pages: ReadonlyArray<Page> = filesMatching("*.md", ":!api").map((path) => readPage(root, path))
