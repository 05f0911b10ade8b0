import MarkdownIt, { type Token } from "markdown-it"
import { Fragment, type ReactNode, useMemo } from "react"

/** Without these, a link, a picture or a tag is shown as it was written, so no text can hide an address or load one. */
const parser = new MarkdownIt({ html: false }).disable(["link", "image", "autolink", "reference", "entity", "escape"])

const tags = [
  "p",
  "strong",
  "em",
  "s",
  "ul",
  "ol",
  "li",
  "blockquote",
  "table",
  "thead",
  "tbody",
  "tr",
  "th",
  "td"
] as const

/** In `__init__` and `2*3*4`, the marks are part of the text. */
const isLiteral = ({ markup, tag }: Token, before: Token | undefined) =>
  (tag === "em" || tag === "strong") &&
  (markup.startsWith("_") || (before?.type === "text" && /[\w\\/.]$/.test(before.content)))

const elementOf = (token: Token, before: Token | undefined, children: ReactNode, key: number) => {
  const { hidden, info, markup, tag } = token
  if (hidden) return <Fragment key={key}>{children}</Fragment>
  if (isLiteral(token, before))
    return (
      <Fragment key={key}>
        {markup}
        {children}
        {markup}
      </Fragment>
    )
  // Nobody's heading outranks the page's own.
  const Tag = tags.find((each) => each === tag) ?? "h4"
  return (
    <Tag key={key} {...(tag === "li" && info && { value: Number(info) })}>
      {children}
    </Tag>
  )
}

const leafOf = ({ children, content, type }: Token, key: number): ReactNode => {
  if (children) return <Fragment key={key}>{nodesOf(children.values())}</Fragment>
  if (type === "softbreak" || type === "hardbreak") return <br key={key} />
  if (type === "hr") return <hr key={key} />
  if (type === "code_inline") return <code key={key}>{content}</code>
  return type === "text" ? (
    <span key={key} data-multiline>
      {content}
    </span>
  ) : (
    <pre key={key} className="text code" data-multiline>
      {content}
    </pre>
  )
}

/** Takes tokens up to the one that closes the element that they are in. */
const nodesOf = (tokens: Iterator<Token, undefined>): Array<ReactNode> => {
  const nodes: Array<ReactNode> = []
  let before: Token | undefined
  for (let token = tokens.next().value; token && token.nesting >= 0; [before, token] = [token, tokens.next().value]) {
    const key = nodes.length
    nodes.push(token.nesting > 0 ? elementOf(token, before, nodesOf(tokens), key) : leafOf(token, key))
  }
  return nodes
}

/** Markdown as elements. It is never made into HTML. */
export const Prose = ({ children: text }: { children: string }) => (
  <div className="prose">{useMemo(() => nodesOf(parser.parse(text, {}).values()), [text])}</div>
)
