import { bisect, type Codec, type Collection, type Page, paginate, type Wanted, type Writer } from "./Pages.ts"

interface LogPage<A> extends Page {
  /** The place of its first value, and the one after its last. */
  readonly start: number
  readonly end: number
  readonly firstId: number
  readonly lastId: number
  values?: ReadonlyArray<A> | undefined
}

export interface Index {
  readonly pages: ReadonlyArray<
    readonly [name: string, check: number, end: number, firstId: number, lastId: number, length: number]
  >
  readonly latest: ReadonlyArray<unknown>
}

const pagesOf = <A>(pages: Index["pages"]) =>
  pages.map(([name, check, end, firstId, lastId, length], place): LogPage<A> => {
    return { name, check, length, start: pages[place - 1]?.[2] ?? 0, end, firstId, lastId }
  })

const indexOf = (pages: ReadonlyArray<LogPage<unknown>>): Index["pages"] =>
  pages.map(({ check, end, firstId, lastId, length, name }) => [name, check, end, firstId, lastId, length])

/** A list that only grows, of values that never change, in rising order of their ids. A checkpoint keeps it in pages. */
export class Log<A> implements Collection {
  pages: ReadonlyArray<LogPage<A>>
  readonly changes = 0
  /** Those that are in no page yet. */
  private tail: Array<A> | undefined
  private lastUsed: LogPage<A> | undefined

  constructor(
    private readonly wanted: Wanted,
    private readonly idOf: (value: A) => number,
    private readonly codec: Codec<A>,
    private index?: Index
  ) {
    this.pages = index ? pagesOf(index.pages) : []
  }

  /** They are decoded at their first use, when the state that they may refer to is whole. */
  private get latest(): Array<A> {
    if (this.tail) return this.tail
    this.tail = this.index?.latest.map(this.codec.decode) ?? []
    this.index = undefined
    return this.tail
  }

  private get paged(): number {
    return this.pages.at(-1)?.end ?? 0
  }

  private valuesOf(page: LogPage<A>): ReadonlyArray<A> {
    if (page.values) return page.values
    page.values = Array.from(JSON.parse(this.wanted.read(page, this.pages)), this.codec.decode)
    page.text = ""
    return page.values
  }

  get length(): number {
    return this.paged + this.latest.length
  }

  push(value: A): void {
    this.latest.push(value)
  }

  at(place: number): A | undefined {
    const { paged, pages } = this
    if (place >= paged || place < 0) return this.latest[place - paged]
    // Places are mostly asked for one after another.
    if (!this.lastUsed || place < this.lastUsed.start || place >= this.lastUsed.end)
      this.lastUsed = pages[bisect(pages.length, (each) => (pages[each]?.end ?? 0) > place)]
    const page = this.lastUsed
    return page && this.valuesOf(page)[place - page.start]
  }

  slice(from = 0, to = Infinity): Array<A> {
    const pages = this.pages.filter(({ end, start }) => end > from && start < to)
    for (const page of pages) if (!page.values) this.wanted.add(page, this.pages)
    const within = (values: ReadonlyArray<A>, start: number) =>
      values.slice(Math.max(0, from - start), Math.max(0, to - start))
    return pages.flatMap((page) => within(this.valuesOf(page), page.start)).concat(within(this.latest, this.paged))
  }

  private pageFrom(id: number) {
    const { pages } = this
    return pages[bisect(pages.length, (place) => (pages[place]?.lastId ?? 0) >= id)]
  }

  /** The place of the first value whose id is above `id`. */
  placeAfter(id: number): number {
    const page = this.pageFrom(id + 1)
    if (page && page.firstId > id) return page.start
    const values = page ? this.valuesOf(page) : this.latest
    return (page?.start ?? this.paged) + bisect(values.length, (place) => this.idOf(values[place] as A) > id)
  }

  get(id: number): A | undefined {
    if ((this.pageFrom(id)?.firstId ?? id) > id) return undefined
    const value = this.at(this.placeAfter(id - 1))
    return value !== undefined && this.idOf(value) === id ? value : undefined
  }

  /** Has the pages of these ids read together, before each is asked for. */
  expect(ids: Iterable<number>): void {
    for (const id of this.pages.length > 0 ? ids : []) {
      const page = this.pageFrom(id)
      if (page && page.firstId <= id && !page.values) this.wanted.add(page, this.pages)
    }
  }

  prepare(): void {}

  save({ pageLength, write }: Writer) {
    const { latest, paged } = this
    const texts = latest.map((value) => JSON.stringify(this.codec.encode(value)))
    // A few stay out of the pages, or frequent checkpoints would make very many.
    const isFew = texts.reduce((sum, { length }) => sum + length, 0) < pageLength / 8
    const pages = [...this.pages]
    const idAt = (place: number) => this.idOf(latest[place - paged] as A)
    for (const run of isFew ? [] : paginate(texts, pageLength)) {
      const start = pages.at(-1)?.end ?? 0
      const end = start + run.length
      pages.push({ ...write(`[${run.join()}]`), start, end, firstId: idAt(start), lastId: idAt(end - 1) })
    }
    const index: Index = { pages: indexOf(pages), latest: isFew ? latest.map(this.codec.encode) : [] }
    const adopt = () => {
      this.pages = pagesOf(index.pages)
      this.lastUsed = undefined
      if (!isFew) this.tail = []
    }
    return { index, adopt }
  }
}
