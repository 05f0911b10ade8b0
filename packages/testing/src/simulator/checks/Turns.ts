import type { SwarmStore } from "@effect-swarm/core"

/** Follows one worker's claims: no scope gets a second run while another has waited since its first. */
export class Turns {
  /** For each scope with a due run, those that have had one since it last did. */
  private readonly passedBy = new Map<string, Set<string>>()

  forget(): void {
    this.passedBy.clear()
  }

  /** `due` is what the claim left. It gives a scope that was passed over, if there is one. */
  note(heads: ReadonlyArray<SwarmStore.RunHead>, due: ReadonlyArray<SwarmStore.DueRuns>): string | undefined {
    const { passedBy } = this
    const waiting = new Set(due.map(({ scope }) => scope))
    for (const scope of passedBy.keys()) if (!waiting.has(scope)) passedBy.delete(scope)
    for (const { scope: given } of heads) {
      passedBy.delete(given)
      for (const scope of waiting) {
        if (scope === given) continue
        const others = passedBy.get(scope) ?? new Set()
        if (others.has(given)) return scope
        passedBy.set(scope, others.add(given))
      }
    }
    return undefined
  }
}
