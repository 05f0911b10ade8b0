import * as SortedSet from "./SortedSet.ts"
import type { HeadOrigin, HeadUpdate, ListQuery } from "./SwarmStore.ts"

interface Listed {
  readonly origin: HeadOrigin
  readonly head: HeadUpdate
  readonly archived: boolean
}

/** The memory store's runs in the order of their creation, by kind and by label. */
export interface Lists<Run> {
  readonly add: (run: Run) => void
  readonly remove: (run: Run) => void
  readonly page: (query: ListQuery) => ReadonlyArray<Run>
}

type Position = NonNullable<ListQuery["after"]>

const oldestFirst = (a: Position, b: Position) => a.createdAt - b.createdAt || SortedSet.byText(a.uid, b.uid)

const namesOf = ({ kind = "run", labels = {} }: Pick<ListQuery, "kind" | "labels">) => [
  kind,
  ...Object.entries(labels).map((label) => JSON.stringify([kind, label]))
]

const matches = ({ archived, head, origin }: Listed, query: ListQuery) =>
  (query.archived ?? archived) === archived &&
  (query.scope ?? origin.scope) === origin.scope &&
  (query.definition ?? origin.definition) === origin.definition &&
  (query.status ?? head.status) === head.status &&
  (query.attention ?? head.attention) === head.attention &&
  (query.approvals ?? head.approvals) === head.approvals &&
  Object.entries(query.labels ?? {}).every(([key, value]) => origin.labels[key] === value)

export const make = <Run extends Listed>(): Lists<Run> => {
  const lists = new Map<string, SortedSet.SortedSet<Run>>()
  const listOf = (name: string) => lists.get(name) ?? SortedSet.make<Run>((a, b) => oldestFirst(a.origin, b.origin))

  return {
    add: (run) => {
      for (const name of namesOf(run.origin)) {
        const list = listOf(name)
        list.add(run)
        lists.set(name, list)
      }
    },

    remove: (run) => {
      for (const name of namesOf(run.origin)) {
        const list = listOf(name)
        list.remove(run)
        if (list.size() === 0) lists.delete(name)
      }
    },

    page: (query) => {
      const { after, createdBefore = Infinity, createdFrom = -Infinity, limit } = query
      const shortest = namesOf(query)
        .map(listOf)
        .reduce((a, b) => (b.size() < a.size() ? b : a))
      const isTooNew = ({ origin }: Run) =>
        origin.createdAt >= createdBefore || (after !== undefined && oldestFirst(origin, after) >= 0)
      const page: Array<Run> = []
      for (const run of shortest.descending(isTooNew)) {
        if (page.length >= limit || run.origin.createdAt < createdFrom) break
        if (matches(run, query)) page.push(run)
      }
      return page
    }
  }
}
