/** A piece of a checkpoint that is read only when something in it is asked for. */
export interface Page {
  readonly name: string
  /** Of its text. A page that a later checkpoint replaced, or that is spoiled, has another. */
  readonly check: number
  readonly length: number
  /** There once it has been read. */
  text?: string | undefined
}

/** How a value is kept in a page. What `encode` gives must survive JSON. */
export interface Codec<A, Stored = any, Key = unknown> {
  readonly encode: (value: A) => Stored
  readonly decode: (stored: Stored, key: Key) => A
}

export const asJson: Codec<any> = { encode: (value) => value, decode: (stored) => stored }

/** Stops a look at the state that needs pages which are not at hand. Whoever began it reads them, and looks again. */
export const missing = new Error(
  "This part of the run has not been read. Look at a view only within the call that gave it."
)

/** The pages that a look has found missing. */
export class Wanted {
  pages: Array<Page> = []
  /** The pages of the collection that was asked last, to read ahead in. */
  near: ReadonlyArray<Page> = []

  add(page: Page, near: ReadonlyArray<Page>): void {
    if (page.text !== undefined || this.pages.at(-1) === page) return
    this.pages.push(page)
    this.near = near
  }

  /** Throws if there are any, also if some code has caught that before. */
  check(): void {
    if (this.pages.length > 0) throw missing
  }

  read(page: Page, near: ReadonlyArray<Page>): string {
    if (page.text !== undefined) return page.text
    this.add(page, near)
    throw missing
  }
}

/** Takes the pages of a checkpoint in the making. */
export interface Writer {
  /** How long a page's text should get. */
  readonly pageLength: number
  /** Adds a page, in place of the one with this `name` if that is given. */
  readonly write: (text: string, name?: string) => Page
}

/** A table or a log, as a checkpoint sees it. */
export interface Collection {
  readonly pages: ReadonlyArray<Page>
  /** How many values a fold from the last checkpoint would have to find and change. */
  readonly changes: number
  /** Wants the pages that `save` will read. */
  readonly prepare: () => void
  /** Writes what has changed, and changes nothing itself until `adopt` says that it is stored. */
  readonly save: (writer: Writer) => { readonly index: unknown; readonly adopt: () => void }
}

/** The first place below `length` at which `isPast` holds, or else `length`. It must hold at all later ones too. */
export const bisect = (length: number, isPast: (place: number) => boolean): number => {
  let [low, high] = [0, length]
  while (low < high) {
    const middle = (low + high) >> 1
    if (isPast(middle)) high = middle
    else low = middle + 1
  }
  return low
}

/** Cuts texts into runs of about the same length, at most `most`, so that each has room to grow. A longer one is alone. */
export const paginate = (texts: ReadonlyArray<string>, most: number): Array<Array<string>> => {
  const total = texts.reduce((sum, { length }) => sum + length, 0)
  const share = total / Math.ceil(total / most)
  const runs: Array<Array<string>> = []
  let filled = Infinity
  for (const text of texts) {
    const isNext = filled >= share || filled + text.length > most
    if (isNext) runs.push([text])
    else runs.at(-1)?.push(text)
    filled = (isNext ? 0 : filled) + text.length
  }
  return runs
}
