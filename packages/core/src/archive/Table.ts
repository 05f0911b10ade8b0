import { bisect, type Codec, type Collection, type Page, paginate, type Wanted, type Writer } from "./Pages.ts"

/** It has the keys from its own up to the next page's, as pairs in order. */
interface TablePage extends Page {
  readonly from: string
  /** Whether it holds its own key alone, so that a change to that replaces it unread. */
  readonly isSingle: boolean
}

export type Index = ReadonlyArray<
  readonly [from: string, name: string, check: number, length: number, isSingle: boolean]
>

const pagesOf = (index: Index): Array<TablePage> =>
  index.map(([from, name, check, length, isSingle]) => ({ from, name, check, length, isSingle }))

const indexOf = (pages: ReadonlyArray<TablePage>): Index =>
  pages.map(({ check, from, isSingle, length, name }) => [from, name, check, length, isSingle])

// A tab is before each pair, and nowhere else in JSON that has no spaces. So one pair is found without parsing the others.
const separator = ",\t"

const pairsIn = (text: string) => (text.length > 3 ? text.slice(2, -1).split(separator) : [])

const textOf = (pairs: ReadonlyArray<string>) => `[\t${pairs.join(separator)}]`

const keyIn = (pair = ""): string => JSON.parse(/"(?:[^"\\]|\\.)*"/.exec(pair)?.[0] ?? '""')

const pairOf = (text: string, key: string) => {
  const start = text.indexOf(`\t[${JSON.stringify(key)},`)
  return start < 0 ? undefined : text.slice(start + 1, text.indexOf(separator, start))
}

/**
 * A map that may grow for as long as its run lives. A checkpoint keeps it in pages, and its values then leave memory. So
 * hold no value from one event to the next, and `set` again one that you change.
 */
export class Table<A> implements Collection {
  pages: ReadonlyArray<TablePage>
  /** Since the last checkpoint. A key that was deleted has no value. */
  private changed: Map<string, A | undefined> | undefined
  /** Those that were read from its pages. */
  private kept: Map<string, A> | undefined

  constructor(
    private readonly wanted: Wanted,
    private readonly codec: Codec<A, any, string>,
    index: Index = []
  ) {
    this.pages = pagesOf(index)
  }

  get changes(): number {
    return this.changed?.size ?? 0
  }

  private pageOf(key: string) {
    const { pages } = this
    return pages[bisect(pages.length, (place) => (pages[place]?.from ?? "") > key) - 1]
  }

  get(key: string): A | undefined {
    const changed = this.changed?.get(key)
    if (changed !== undefined || this.pages.length === 0 || this.changed?.has(key)) return changed
    if (this.kept?.has(key)) return this.kept.get(key)
    const page = this.pageOf(key)
    if (!page || (page.isSingle && key !== page.from)) return undefined
    const pair = pairOf(this.wanted.read(page, this.pages), key)
    if (pair === undefined) return undefined
    const value = this.codec.decode(JSON.parse(pair)[1], key)
    ;(this.kept ??= new Map()).set(key, value)
    if (page.isSingle) page.text = undefined
    return value
  }

  has(key: string): boolean {
    return this.get(key) !== undefined
  }

  set(key: string, value: A): A {
    ;(this.changed ??= new Map()).set(key, value)
    return value
  }

  delete(key: string): void {
    ;(this.changed ??= new Map()).set(key, undefined)
  }

  /** Has the pages of these keys read together, before each is asked for. */
  expect(keys: Iterable<string>): void {
    if (this.pages.length === 0) return
    for (const key of keys) {
      const page = this.changed?.has(key) || this.kept?.has(key) ? undefined : this.pageOf(key)
      if (page) this.wanted.add(page, this.pages)
    }
  }

  /** In no order. */
  entries(): Array<readonly [string, A]> {
    for (const page of this.pages) this.wanted.add(page, this.pages)
    const stored = this.pages.flatMap((page) => pairsIn(this.wanted.read(page, this.pages)).map(keyIn))
    return [...new Set([...stored, ...(this.changed?.keys() ?? [])])].flatMap((key) => {
      const value = this.get(key)
      return value === undefined ? [] : [[key, value] as const]
    })
  }

  private isReplaced({ from, isSingle }: TablePage) {
    return isSingle && this.changed?.has(from)
  }

  prepare(): void {
    for (const key of this.pages.length > 0 ? (this.changed?.keys() ?? []) : []) {
      const page = this.pageOf(key)
      if (page && !this.isReplaced(page)) this.wanted.add(page, this.pages)
    }
  }

  /** The pages that take the place of one, with these keys changed. */
  private rewrite(page: TablePage | undefined, keys: ReadonlyArray<string>, { pageLength, write }: Writer) {
    const stored = page && !this.isReplaced(page) ? pairsIn(this.wanted.read(page, this.pages)) : []
    const pairs: Array<string> = []
    let next = 0
    for (const key of keys.toSorted()) {
      const place = bisect(stored.length, (each) => keyIn(stored[each]) >= key)
      while (next < place) pairs.push(stored[next++] ?? "")
      if (next < stored.length && keyIn(stored[next]) === key) next++
      const value = this.changed?.get(key)
      if (value !== undefined) pairs.push(JSON.stringify([key, this.codec.encode(value)]))
    }
    const runs = paginate(pairs.concat(stored.slice(next)), pageLength)
    return (runs.length > 0 ? runs : [[]]).map((run, place): TablePage => {
      const written = write(textOf(run), place === 0 ? page?.name : undefined)
      const from = place === 0 ? (page?.from ?? "") : keyIn(run[0])
      return { ...written, from, isSingle: run.length === 1 && keyIn(run[0]) === from }
    })
  }

  save(writer: Writer) {
    const keysByPage = new Map<TablePage | undefined, Array<string>>()
    for (const key of this.changed?.keys() ?? []) {
      const page = this.pageOf(key)
      if (!keysByPage.get(page)?.push(key)) keysByPage.set(page, [key])
    }
    const pages = (this.pages.length > 0 ? this.pages : [undefined]).flatMap((page) => {
      const keys = keysByPage.get(page)
      return keys ? this.rewrite(page, keys, writer) : (page ?? [])
    })
    const index = indexOf(pages)
    const adopt = () => {
      this.pages = pagesOf(index)
      this.changed = this.kept = undefined
    }
    return { index, adopt }
  }
}
