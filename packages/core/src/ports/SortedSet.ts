// A fast path. Effect's sorted collections are persistent, and copying a path would cost more than creating a run does.

/** Items in order. No two may compare as equal, and none may change its place while it is in the set. */
export interface SortedSet<A> {
  readonly size: () => number
  readonly add: (item: A) => void
  /** The item must be in the set. */
  readonly remove: (item: A) => void
  /** From the first item. */
  readonly ascending: () => Iterable<A>
  /** The first item for which `isPast` holds, as it must for all after that. */
  readonly first: (isPast: (item: A) => boolean) => A | undefined
  /** Up to `limit` items from the first on, for as long as `holds` does. */
  readonly leading: (holds: (item: A) => boolean, limit?: number) => ReadonlyArray<A>
  /** From the last item before those for which `isPast` holds. */
  readonly descending: (isPast: (item: A) => boolean) => Iterable<A>
}

export const byText = (a: string, b: string): number => (a === b ? 0 : a < b ? -1 : 1)

const chunkSize = 512

const firstWhere = <A>(items: ReadonlyArray<A>, holds: (item: A) => boolean) => {
  let [low, high] = [0, items.length]
  while (low < high) {
    const middle = (low + high) >>> 1
    const item = items[middle]
    if (item !== undefined && holds(item)) high = middle
    else low = middle + 1
  }
  return low
}

export const make = <A extends object>(compare: (a: A, b: A) => number): SortedSet<A> => {
  const chunks: Array<Array<A>> = []
  let size = 0

  const locate = (isPast: (item: A) => boolean) => {
    const index = Math.max(0, firstWhere(chunks, ([first]) => first !== undefined && isPast(first)) - 1)
    const chunk = (chunks[index] ??= [])
    return { index, chunk, end: firstWhere(chunk, isPast) }
  }

  function* ascending() {
    for (const chunk of chunks) yield* chunk
  }

  return {
    size: () => size,
    add: (item) => {
      const { chunk, end, index } = locate((other) => compare(other, item) > 0)
      chunk.splice(end, 0, item)
      if (chunk.length > chunkSize) chunks.splice(index + 1, 0, chunk.splice(chunkSize / 2))
      size++
    },
    remove: (item) => {
      const { chunk, end, index } = locate((other) => compare(other, item) > 0)
      chunk.splice(end - 1, 1)
      if (chunk.length === 0) chunks.splice(index, 1)
      size--
    },
    ascending,
    first: (isPast) => {
      const { chunk, end, index } = locate(isPast)
      return chunk[end] ?? chunks[index + 1]?.[0]
    },
    leading: (holds, limit = Infinity) => {
      const items: Array<A> = []
      for (const item of ascending()) if (!holds(item) || items.push(item) === limit) break
      return items
    },
    *descending(isPast) {
      const { chunk, end, index } = locate(isPast)
      yield* chunk.slice(0, end).toReversed()
      for (let earlier = index - 1; earlier >= 0; earlier--) yield* chunks[earlier]?.toReversed() ?? []
    }
  }
}
