/** How one worker's claim follows its last. */
export interface Turn {
  /** The scope that it was given last. It need not have a run any more. */
  readonly after?: string | undefined
  /** The most runs of one scope to give, less that scope's count in `placed`. */
  readonly perScope?: number | undefined
  readonly placed?: ReadonlyArray<readonly [scope: string, count: number]> | undefined
  /**
   * What to do with runs of `suspectClaims` claims or more: `skip` them, or give one `alone` if any can be given, and
   * otherwise the others as usual. Unset, they are like any other.
   */
  readonly suspects?: "skip" | "alone" | undefined
}

/** A store's due runs of the signatures that a claim asks for. */
export interface Due<Found extends { readonly scope: string }, Taken> {
  /** The first run of the first scope past `after`, or of all, whose being a suspect or not is among `kinds`. */
  readonly first: (kinds: ReadonlyArray<boolean>, after: string | undefined) => Found | undefined
  /** After this the run is no longer due. */
  readonly take: (found: Found) => Taken
}

/** The rule of `claim`, for a store that can read without waiting. */
export const take = <Found extends { readonly scope: string }, Taken>(
  due: Due<Found, Taken>,
  limit: number,
  turn: Turn = {}
): ReadonlyArray<Taken> => {
  /** Goes round the scopes until it has enough, or all that are left are full. */
  const inTurns = (kinds: ReadonlyArray<boolean>, most: number) => {
    const [taken, placed, full] = [new Array<Taken>(), new Map(turn.placed), new Set<string>()]
    for (let { after } = turn; taken.length < most;) {
      const found = due.first(kinds, after) ?? due.first(kinds, undefined)
      if (!found) break
      after = found.scope
      const count = placed.get(after) ?? 0
      if (count < (turn.perScope ?? Infinity)) {
        placed.set(after, count + 1)
        taken.push(due.take(found))
        full.clear()
      } else if (full.has(after)) break
      else full.add(after)
    }
    return taken
  }

  const alone = turn.suspects === "alone" ? inTurns([true], Math.min(limit, 1)) : []
  return alone.length > 0 ? alone : inTurns(turn.suspects ? [false] : [false, true], limit)
}
