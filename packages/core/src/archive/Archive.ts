import * as Hash from "effect/Hash"
import { Log } from "./Log.ts"
import { asJson, type Codec, type Collection, type Page, Wanted } from "./Pages.ts"
import { Table } from "./Table.ts"

/** What a checkpoint says of its pages. */
export interface Index {
  readonly sequence: number
  /** How many pages have been named. */
  readonly named: number
  readonly collections: ReadonlyArray<readonly [name: string, index: any]>
}

export const checkOf = (text: string): number => Hash.string(text)

/** Makes the parts of a fold that grow with its run's age. Each has a name of its own, and a second one replaces it. */
export interface Collections {
  readonly table: <A>(name: string, codec?: Codec<A, any, string>) => Table<A>
  readonly log: <A>(name: string, idOf: (value: A) => number, codec?: Codec<A>) => Log<A>
}

/** Those parts of one fold, and the checkpoint that has their pages. */
export class Archive implements Collections {
  readonly wanted = new Wanted()
  /** The checkpoint's, or 0 while everything is in memory. */
  sequence: number
  private named: number
  private readonly collections = new Map<string, Collection>()
  private readonly stored: Map<string, any> | undefined

  constructor(index?: Index) {
    this.sequence = index?.sequence ?? 0
    this.named = index?.named ?? 0
    this.stored = index && new Map(index.collections)
  }

  private add<C extends Collection>(name: string, collection: C): C {
    this.stored?.delete(name)
    this.collections.set(name, collection)
    return collection
  }

  table<A>(name: string, codec: Codec<A, any, string> = asJson): Table<A> {
    return this.add(name, new Table(this.wanted, codec, this.stored?.get(name)))
  }

  log<A>(name: string, idOf: (value: A) => number, codec: Codec<A> = asJson): Log<A> {
    return this.add(name, new Log(this.wanted, idOf, codec, this.stored?.get(name)))
  }

  /** Makes collections whose names no other facet's have. */
  within(prefix: string): Collections {
    return {
      table: (name, codec) => this.table(`${prefix}:${name}`, codec),
      log: (name, idOf, codec) => this.log(`${prefix}:${name}`, idOf, codec)
    }
  }

  get changes(): number {
    return [...this.collections.values()].reduce((sum, { changes }) => sum + changes, 0)
  }

  get pages(): Array<Page> {
    return [...this.collections.values()].flatMap(({ pages }) => pages)
  }

  /** Stops unless every page is at hand. */
  requireAll(): void {
    for (const { pages } of this.collections.values()) for (const page of pages) this.wanted.add(page, pages)
    this.wanted.check()
  }

  /** Gives `put` each page that has changed. Nothing here changes until `adopt` says that they are stored, and lets go of what they hold. */
  save(sequence: number, pageLength: number, put: (name: string, text: string) => void) {
    for (const collection of this.collections.values()) collection.prepare()
    this.wanted.check()
    const write = (text: string, name = String(++this.named)): Page => {
      put(name, text)
      return { name, check: checkOf(text), length: text.length }
    }
    const saved = Array.from(this.collections, ([name, each]) => ({ name, ...each.save({ pageLength, write }) }))
    const index: Index = { sequence, named: this.named, collections: saved.map((each) => [each.name, each.index]) }
    const adopt = () => {
      this.sequence = sequence
      for (const each of saved) each.adopt()
    }
    return { index, adopt }
  }
}
