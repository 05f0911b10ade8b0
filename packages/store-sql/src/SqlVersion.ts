import { FormatTooNew } from "@effect-swarm/core"
import * as Either from "effect/Either"
import type { Integer } from "./SqlRows.ts"

/** The one row of the `version` table. */
export interface Row {
  readonly version: Integer
  /** The version of the oldest release that may write. Version 1 lacks it. */
  readonly oldest_writer?: Integer
}

/** The stored version, which is 0 with no row. One past `supported` is refused, unless its oldest writer isn't. */
export const check = (
  subject: string,
  row: Row | undefined,
  supported: number
): Either.Either<number, FormatTooNew> => {
  const found = Number(row?.version ?? 0)
  return Number(row?.oldest_writer ?? found) <= supported
    ? Either.right(found)
    : Either.left(new FormatTooNew({ subject, found, supported }))
}
