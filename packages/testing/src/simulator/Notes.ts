import type { BudgetStore } from "@effect-swarm/core"
import type { Commit, Sent, Sight, Violation, Work } from "./checks/Evidence.ts"
import type { Process } from "./Kernel.ts"

/** What really happened to one run. */
export class RunNotes {
  readonly commits: Array<Commit> = []
  readonly work: Array<Work> = []
  readonly sights: Array<Sight> = []
  readonly sent = new Map<string, Sent>()
  /** The last token that the store granted. */
  token: string | undefined
  /** Until when each process has been told that it holds the lease. */
  readonly deadlines = new Map<Process, number>()

  get durable(): number {
    return this.commits.at(-1)?.sequence ?? 0
  }
}

export interface Charge {
  readonly accounts: ReadonlyArray<BudgetStore.LimitedAccount>
  amount: BudgetStore.Amount
}

/** What really happened in one simulation, noted apart from the journal. */
export class Notes {
  readonly charges = new Map<string, Charge>()
  readonly violations: Array<Violation> = []
  /** How often each fault struck, and each feature was used. */
  readonly reached = new Map<string, number>()
  private readonly runs = new Map<string, RunNotes>()

  of(runId: string): RunNotes {
    const run = this.runs.get(runId) ?? new RunNotes()
    this.runs.set(runId, run)
    return run
  }

  reach(name: string): void {
    this.reached.set(name, (this.reached.get(name) ?? 0) + 1)
  }
}
