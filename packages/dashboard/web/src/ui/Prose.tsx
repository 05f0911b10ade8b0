import MarkdownIt, { type Token } from "markdown-it"
import { Fragment, type ReactNode, useMemo } from "react"

/** Without these, a link, a picture or a tag is shown as it was written, so no text can hide an address or load one. */
const parser = new MarkdownIt({ html: false }).disable(["link", "image", "autolink", "reference", "entity"])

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

const elementOf = ({ attrs, hidden, tag }: Token, children: ReactNode, key: number) => {
  if (hidden) return <Fragment key={key}>{children}</Fragment>
  // Nobody's heading outranks the page's own.
  const Tag = tags.find((each) => each === tag) ?? "h4"
  const start = attrs?.find(([name]) => name === "start")?.[1]
  return (
    <Tag key={key} {...(start !== undefined && { start: Number(start) })}>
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
  for (let token = tokens.next().value; token && token.nesting >= 0; token = tokens.next().value)
    nodes.push(token.nesting > 0 ? elementOf(token, nodesOf(tokens), nodes.length) : leafOf(token, nodes.length))
  return nodes
}

/** Markdown as elements. It is never made into HTML. */
export const Prose = ({ children: text }: { children: string }) => (
  <div className="prose">{useMemo(() => nodesOf(parser.parse(text, {}).values()), [text])}</div>
)
