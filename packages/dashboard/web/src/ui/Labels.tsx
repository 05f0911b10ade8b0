import type { Labels as Given } from "../../../src/contract/Encodings.ts"
import { type Home, hrefOf } from "../data/Route.ts"

/** A run's labels. Each leads to the runs that have it, among those that `filter` lets through. */
export const Labels = ({ filter = {}, labels = {} }: { labels: Given | undefined; filter?: Home }) =>
  Object.entries(labels).map(([name, value]) => (
    <a key={name} className="chip label" href={hrefOf({ ...filter, labels: { ...filter.labels, [name]: value } })}>
      <span className="clip">{`${name}=${value}`}</span>
    </a>
  ))
