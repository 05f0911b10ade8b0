/** A changelog step, as a user would take it in one of the old release's programs. */
export interface Patch {
  /** Words from the step in CHANGELOG.md. */
  readonly step: string
  readonly page: string
  /** Replaced in all of the page's blocks. `to` may have no more lines than it. */
  readonly from: string
  readonly to: string
}

export const patches: ReadonlyArray<Patch> = []
