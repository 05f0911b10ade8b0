import type { RunKey } from "@effect-swarm/core"
import { keepPreviousData, QueryClient, useInfiniteQuery, useQuery } from "@tanstack/react-query"
import { useState } from "react"
import type { Unreadable } from "../../../src/Api.ts"
import { about, call } from "./Api.ts"

/** The page shows what is on this server, so the browser's own idea of being offline says nothing. */
export const queries = new QueryClient({
  defaultOptions: {
    queries: { networkMode: "always", retry: false, refetchInterval: 2000 },
    mutations: { networkMode: "always" }
  }
})

/** A search scans, so it is repeated less often than other questions. */
export const searchInterval = 10_000

/** Asks again for all that a request may have changed. */
export const refresh = () => queries.invalidateQueries({ predicate: ({ queryKey }) => queryKey[0] !== "body" })

/** A query without data forgets its error whenever it asks again. This one keeps it until an answer comes. */
const useSteady = <Query extends { data: unknown; error: Error | null; isSuccess: boolean }>(query: Query) => {
  const { error, isSuccess } = query
  const data: Query["data"] = query.data
  const [last, setLast] = useState(error)
  if (error !== last && (error || isSuccess)) setLast(error)
  return { data, error: error ?? (isSuccess ? null : last) }
}

const access = { queryKey: ["access"], queryFn: () => call((api) => api.access()) }

/** For the page's frame, which keeps it up to date. */
export const useAccessCheck = () => useSteady(useQuery({ ...access, refetchInterval: 5000 }))

export const useAccess = () => useQuery({ ...access, enabled: false }).data

export const useCanWrite = () => useAccess()?.write === true

export const useCanRaiseShared = () => useAccess()?.raiseSharedBudgets === true

export const useDefinitions = () =>
  useQuery({ queryKey: ["definitions"], queryFn: () => call((api) => api.definitions()), refetchInterval: 30_000 }).data
    ?.items ?? []

export const useHead = (key: RunKey) =>
  useSteady(useQuery({ queryKey: ["head", key.scope, key.runId], queryFn: () => call((api) => api.head(about(key))) }))

interface Page<A> {
  readonly items: ReadonlyArray<A>
  readonly unreadable?: ReadonlyArray<Unreadable> | undefined
  readonly cursor?: string | undefined
}

/** A paged list. `more` is there while it has another page. */
export const usePages = <A>(
  queryKey: ReadonlyArray<unknown>,
  load: (cursor: string | undefined) => Promise<Page<A>>,
  options: { readonly enabled?: boolean; readonly refetchInterval?: number | false } = {}
) => {
  const query = useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam }) => load(pageParam || undefined),
    initialPageParam: "",
    getNextPageParam: ({ cursor }) => cursor,
    select: ({ pages }) => ({
      items: pages.flatMap(({ items }) => items),
      unreadable: pages.flatMap(({ unreadable = [] }) => unreadable)
    }),
    placeholderData: keepPreviousData,
    ...options
  })
  const { data, error } = useSteady(query)
  return {
    items: data?.items,
    unreadable: data?.unreadable ?? [],
    error,
    more: query.hasNextPage ? () => void query.fetchNextPage() : undefined
  }
}
