import * as Predicate from "effect/Predicate"
import { useState } from "react"
import { toJson } from "../data/Json.ts"
import { count } from "../model/Format.ts"
import { Button } from "./Button.tsx"
import { Text, Value } from "./Content.tsx"
import { First } from "./Lists.tsx"
import { Prose } from "./Prose.tsx"

/** The fields of a record or the items of a list, if it is one and has any. */
const entriesOf = (value: unknown) => {
  const entries = Array.isArray(value) || Predicate.isRecord(value) ? Object.entries(value) : []
  return value instanceof Uint8Array || entries.length === 0 ? undefined : entries
}

const deepest = 10

/** A record's plain fields come before these, which may be long. */
const isNested = (value: unknown) => entriesOf(value) !== undefined

const isWord = (text: string) => !/\s/.test(text)

const formatted = (text: string) => <Prose>{text}</Prose>

/** A value to read: text as prose, a record as its fields, a list as its items. */
export const Data = ({ depth = 0, value }: { value: unknown; depth?: number }) => {
  // An id or a path is no Markdown, whatever marks it has.
  if (typeof value === "string" && value.trim() !== "")
    return (
      <Text opening={depth === 0 ? 20_000 : 5000} {...(!isWord(value) && { render: formatted })}>
        {value}
      </Text>
    )
  if (value instanceof Uint8Array) return <span className="muted">{count(value.length)} bytes</span>
  const entries = entriesOf(value)
  if (!entries) return <code>{toJson(value)}</code>
  if (depth === deepest) return <Value value={value} />
  return (
    <div className={Array.isArray(value) ? "data list" : "data"}>
      <First
        items={
          Array.isArray(value) ? entries : entries.toSorted(([, a], [, b]) => Number(isNested(a)) - Number(isNested(b)))
        }
        step={depth < 2 ? 30 : 10}
      >
        {([name, field]) => (
          <dl key={name}>
            <dt>{Array.isArray(value) ? Number(name) + 1 : name}</dt>
            <dd>
              <Data value={field} depth={depth + 1} />
            </dd>
          </dl>
        )}
      </First>
    </div>
  )
}

/** The same, with a switch to the value exactly as it is stored. */
export const Output = ({ value }: { value: unknown }) => {
  const [isRaw, setRaw] = useState(false)
  const label = typeof value === "string" ? "Plain text" : "JSON"
  return (
    <div className="output">
      {isRaw ? <Value value={value} /> : <Data value={value} />}
      {(typeof value === "string" ? !isWord(value) : typeof value === "object" && value !== null) && (
        <Button look="small" label={label} aria-pressed={isRaw} onClick={() => setRaw(!isRaw)} />
      )}
    </div>
  )
}

const leavesOf = (value: unknown, path: string): Array<readonly [path: string, json: string]> =>
  entriesOf(value)?.flatMap(([name, field]) =>
    leavesOf(
      field,
      Array.isArray(value) || !/^\w+$/.test(name)
        ? `${path}[${Array.isArray(value) ? name : toJson(name)}]`
        : `${path}.${name}`
    )
  ) ?? [[path.replace(/^\./, ""), toJson(value)]]

const long = 200

/** A call's arguments, each whole and as JSON. A long one scrolls in its own box, and so pushes no other out of view. */
export const Arguments = ({ value }: { value: unknown }) => {
  const leaves = leavesOf(value, "")
  if (leaves.length > 200)
    return (
      <Text code opening={Infinity}>
        {toJson(value)}
      </Text>
    )
  return (
    <div className="arguments">
      {leaves.map(([path, json]) => (
        <dl key={path}>
          <dt>
            {path}
            {json.length > long && <small> {count(json.length)} characters</small>}
          </dt>
          <dd className="code" {...(json.length > long && { tabIndex: 0 })}>
            {json}
          </dd>
        </dl>
      ))}
    </div>
  )
}
