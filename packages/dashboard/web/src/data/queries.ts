import type { RunKey } from "@effect-swarm/core"
import { keepPreviousData, QueryClient, useInfiniteQuery, useQuery } from "@tanstack/react-query"
import { about, call } from "./api.ts"

/** The page shows what is on this server, so the browser's own idea of being offline says nothing. */
export const queries = new QueryClient({
  defaultOptions: {
    queries: { networkMode: "always", retry: false, refetchInterval: 2000 },
    mutations: { networkMode: "always" }
  }
})

/** Asks again for all that a request may have changed. */
export const refresh = () => queries.invalidateQueries({ predicate: ({ queryKey }) => queryKey[0] !== "body" })

export const useAccess = () =>
  useQuery({ queryKey: ["access"], queryFn: () => call((api) => api.access()), refetchInterval: 5000 })

export const useCanWrite = () =>
  useQuery({ queryKey: ["access"], queryFn: () => call((api) => api.access()), enabled: false }).data?.write === true

export const useDefinitions = () =>
  useQuery({ queryKey: ["definitions"], queryFn: () => call((api) => api.definitions()), refetchInterval: 30_000 }).data
    ?.items ?? []

export const useHead = (key: RunKey) =>
  useQuery({ queryKey: ["head", key.scope, key.runId], queryFn: () => call((api) => api.head(about(key))) })

interface Page<A> {
  readonly items: ReadonlyArray<A>
  readonly cursor?: string | undefined
}

/** A paged list. `more` is there while it has another page. */
export const usePages = <A>(
  queryKey: ReadonlyArray<unknown>,
  load: (cursor: string | undefined) => Promise<Page<A>>,
  enabled = true
) => {
  const { data, error, fetchNextPage, hasNextPage } = useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam }) => load(pageParam || undefined),
    initialPageParam: "",
    getNextPageParam: ({ cursor }) => cursor,
    select: ({ pages }) => pages.flatMap(({ items }) => items),
    placeholderData: keepPreviousData,
    enabled
  })
  return { items: data, error, more: hasNextPage ? () => void fetchNextPage() : undefined }
}
