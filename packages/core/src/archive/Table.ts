import { bisect, type Codec, type Collection, type Page, paginate, type Wanted, type Writer } from "./Pages.ts"

/** It has the keys from its own up to the next page's. */
interface TablePage extends Page {
  readonly from: string
  /** Whether it holds its own key alone, so that a change to that replaces it unread. */
  readonly isSingle: boolean
  entries?: Map<string, unknown>
}

export type Index = ReadonlyArray<readonly [from: string, name: string, check: number, isSingle: boolean]>

const pagesOf = (index: Index): Array<TablePage> =>
  index.map(([from, name, check, isSingle]) => ({ from, name, check, isSingle }))

/**
 * A map that may grow for as long as its run lives. A checkpoint keeps it in pages, and its values then leave
 * memory. So hold no value from one event to the next, and `set` again one that you change.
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

  private pageOf(key: string) {
    const { pages } = this
    return pages[bisect(pages.length, (place) => (pages[place]?.from ?? "") > key) - 1]
  }

  private entriesOf(page: TablePage): Map<string, unknown> {
    return (page.entries ??= new Map(this.wanted.parse(page, this.pages)))
  }

  get(key: string): A | undefined {
    const changed = this.changed?.get(key)
    if (changed !== undefined || this.pages.length === 0 || this.changed?.has(key)) return changed
    if (this.kept?.has(key)) return this.kept.get(key)
    const page = this.pageOf(key)
    const stored = page && this.entriesOf(page).get(key)
    if (stored === undefined) return undefined
    const value = this.codec.decode(stored, key)
    ;(this.kept ??= new Map()).set(key, value)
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
    const stored = this.pages.flatMap((page) => [...this.entriesOf(page).keys()])
    return [...new Set([...stored, ...(this.changed?.keys() ?? [])])].flatMap((key) => {
      const value = this.get(key)
      return value === undefined ? [] : [[key, value] as const]
    })
  }

  prepare(): void {
    for (const key of this.pages.length > 0 ? (this.changed?.keys() ?? []) : []) {
      const page = this.pageOf(key)
      if (page && !this.isReplaced(page)) this.wanted.add(page, this.pages)
    }
  }

  private isReplaced({ from, isSingle }: TablePage) {
    return isSingle && this.changed?.has(from)
  }

  /** The pages that take the place of one, with these keys changed. */
  private rewrite(page: TablePage | undefined, keys: ReadonlyArray<string>, { pageLength, write }: Writer): Index {
    const stored = page && !this.isReplaced(page) ? this.entriesOf(page) : undefined
    const entries: Array<{ readonly key: string; readonly text: string }> = []
    for (const key of (stored ? [...new Set([...stored.keys(), ...keys])] : keys).toSorted()) {
      const changed = this.changed?.get(key)
      const value =
        changed !== undefined ? this.codec.encode(changed) : this.changed?.has(key) ? undefined : stored?.get(key)
      if (value !== undefined) entries.push({ key, text: JSON.stringify([key, value]) })
    }
    const parts = entries.length > 0 ? paginate(entries, pageLength) : [{ run: [], text: "[]" }]
    return parts.map(({ run, text }, place) => {
      const { check, name } = write(text, place === 0 ? page?.name : undefined)
      const from = (place === 0 ? page?.from : run[0]?.key) ?? ""
      return [from, name, check, run.length === 1 && run[0]?.key === from]
    })
  }

  save(writer: Writer) {
    const keysByPage = new Map<TablePage | undefined, Array<string>>()
    for (const key of this.changed?.keys() ?? []) {
      const page = this.pageOf(key)
      if (!keysByPage.get(page)?.push(key)) keysByPage.set(page, [key])
    }
    const index = (this.pages.length > 0 ? this.pages : [undefined]).flatMap((page): Index => {
      const keys = keysByPage.get(page)
      return keys ? this.rewrite(page, keys, writer) : page ? [[page.from, page.name, page.check, page.isSingle]] : []
    })
    const adopt = () => {
      this.pages = pagesOf(index)
      this.changed = this.kept = undefined
    }
    return { index, adopt }
  }
}
