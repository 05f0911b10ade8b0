import type { ReactNode } from "react"
import { hrefOf } from "../data/Route.ts"
import { count, plural } from "../model/Format.ts"

export const Name = ({ text }: { text: string }) => <strong>{text || "(no name)"}</strong>

export const ScopeLink = ({ scope, waiting = 0 }: { scope: string; waiting?: number }) => (
  <a className="chip label" href={hrefOf({ fleet: { scope } })}>
    <span className="clip">{scope || "(no name)"}</span>
    {waiting > 0 && <span>· {count(waiting)} waiting</span>}
  </a>
)

const mostShares = 3

/** The scopes that have most waiting. */
export const Shares = ({ shares }: { shares: ReadonlyArray<readonly [scope: string, waiting: number]> }) => (
  <>
    {shares.slice(0, mostShares).map(([scope, waiting]) => (
      <ScopeLink key={scope} scope={scope} waiting={shares.length > 1 ? waiting : 0} />
    ))}
    {shares.length > mostShares && <small>and {count(shares.length - mostShares)} more</small>}
  </>
)

interface Row {
  readonly key: string
  readonly name: ReactNode
  readonly scopes: ReactNode
  readonly figures: readonly [string, string]
}

interface Props {
  readonly title: string
  readonly about: string
  /** Said in place of an empty table. */
  readonly none: string
  readonly columns: readonly [name: string, scopes: string, string, string]
  readonly rows: ReadonlyArray<Row>
  readonly omitted: number
}

export const Tallies = ({ about, columns, none, omitted, rows, title }: Props) => (
  <section aria-label={title}>
    <div className="heading">
      <h2>{title}</h2>
      <small>{about}</small>
    </div>
    <div className="card">
      {rows.length === 0 ? (
        <p className="calm">{none}</p>
      ) : (
        <table className="tallies">
          <thead>
            <tr>
              {columns.map((column) => (
                <th key={column}>{column}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map(({ figures, key, name, scopes }) => (
              <tr key={key}>
                <td>{name}</td>
                <td>
                  <div className="chips">{scopes}</div>
                </td>
                <td>{figures[0]}</td>
                <td>{figures[1]}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </div>
    {omitted > 0 && <small>And {plural(omitted, "more row")}, with less waiting.</small>}
  </section>
)
