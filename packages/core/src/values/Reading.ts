// A Standard Schema does not list its fields. Watching it read a value shows which it has, and which it ignores.
import { differences, fieldOf, type Path } from "./Differences.ts"
import { looseName } from "./UnknownFields.ts"
import { isPlainObject } from "./Value.ts"

export const isContainer = (value: unknown): value is object =>
  typeof value === "object" && value !== null && (Array.isArray(value) || isPlainObject(value))

/** A field that a schema dropped, and the absent one that it may have been meant for. */
export interface Dropped {
  readonly path: Path
  readonly meant: string | undefined
}

/** One part of a value, and what a schema has looked for in it. */
export class Reading {
  /** What the schema is given in place of the value. */
  readonly view: unknown
  private readonly read = new Map<string, Reading>()
  private readonly missed = new Set<string>()

  constructor(
    private readonly value: unknown,
    private readonly path: Path = []
  ) {
    // A proxy of the value itself could not stand in for the fields of one that is frozen.
    this.view = isContainer(value)
      ? new Proxy(Array.isArray(value) ? [...value] : { ...value }, {
          has: (copy, name) => Boolean(this.look(name)) || name in copy,
          get: (copy, name) => this.look(name)?.view ?? Reflect.get(copy, name)
        })
      : value
  }

  private look(name: string | symbol) {
    if (typeof name !== "string") return undefined
    const field = fieldOf(this.value, name)
    if (field === undefined) this.missed.add(name)
    else if (!this.read.has(name)) this.read.set(name, new Reading(field, [...this.path, name]))
    return this.read.get(name)
  }

  private isDropped(name: string, output: unknown) {
    return !this.read.has(name) && fieldOf(output, name) === undefined
  }

  private some(test: (part: Reading) => boolean): boolean {
    return test(this) || [...this.read.values()].some((part) => part.some(test))
  }

  hasMissed(): boolean {
    return this.some(({ missed }) => missed.size > 0)
  }

  /** Whether it looked in vain for one field, and passed over another. */
  mistakes(): boolean {
    const passesOver = ({ read, value }: Reading) =>
      isContainer(value) && Object.keys(value).some((name) => !read.has(name))
    return this.hasMissed() && this.some(passesOver)
  }

  /** The fields that the schema neither read nor passed on to this output. */
  dropped(output: unknown): ReadonlyArray<Dropped> {
    if (!isContainer(this.value)) return []
    return Object.entries(this.value).flatMap(([name, field]) => {
      const inner = this.read.get(name)
      if (inner || differences(field, fieldOf(output, name)).length === 0)
        return inner?.dropped(fieldOf(output, name)) ?? []
      if (field === undefined) return []
      return { path: [...this.path, name], meant: [...this.missed].find((each) => looseName(each) === looseName(name)) }
    })
  }

  /** The value, with what the output has in each place that `takes` agrees to. If it `drops`, it lacks the fields that were not read. */
  filled(output: unknown, takes: (path: Path, own: unknown) => boolean, drops: boolean): unknown {
    const { missed, path, read, value } = this
    if (!isContainer(value)) return output !== undefined && takes(path, value) ? output : value
    const inner = (name: string) => read.get(name)?.filled(fieldOf(output, name), takes, drops) ?? fieldOf(value, name)
    if (Array.isArray(value)) return value.map((_, index) => inner(String(index)))
    const kept = Object.keys(value).filter((name) => !drops || !this.isDropped(name, output))
    const defaults = [...missed].filter(
      (name) => fieldOf(output, name) !== undefined && takes([...path, name], undefined)
    )
    return Object.fromEntries([
      ...kept.map((name) => [name, inner(name)]),
      ...defaults.map((name) => [name, fieldOf(output, name)])
    ])
  }
}
