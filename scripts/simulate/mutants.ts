/** A deliberate fault in a file of `packages/core/src`, and the rule by which the simulator must catch it. */
export interface Mutant {
  readonly name: string
  readonly rule: string
  readonly file: string
  /** Text that occurs once in the file. */
  readonly from: string
  readonly to: string
}

export const mutants: ReadonlyArray<Mutant> = [
  {
    name: "work starts before its commit",
    rule: "durability",
    file: "engine/Driver.ts",
    from: "const leaving = ",
    to: "act(tenure, batch, attempts)\nconst leaving = "
  },
  {
    name: "one attempt too many is live",
    rule: "order",
    file: "machine/Progress.ts",
    from: ">= control.rules.concurrency",
    to: "> control.rules.concurrency"
  },
  {
    name: "an unsafe task is replayed",
    rule: "finality",
    file: "machine/Moves.ts",
    from: 'task.plan.replay !== "safe"',
    to: "false"
  },
  {
    name: "a task completes without one of its spawns",
    rule: "atomicity",
    file: "machine/Moves.ts",
    from: "tasks.map(({ body,",
    to: "tasks.slice(1).map(({ body,"
  },
  {
    name: "a holder ignores its deadline",
    rule: "lease",
    file: "engine/Lease.ts",
    from: "clock.unsafeCurrentTimeMillis() < this.deadline",
    to: "true"
  },
  {
    name: "admission ignores calls in flight",
    rule: "budget",
    file: "machine/Admission.ts",
    from: "add(tally.spent, tally.held)",
    to: "tally.spent"
  },
  {
    name: "a tool runs without approval",
    rule: "approval",
    file: "work/ToolCall.ts",
    from: "tool.needsApproval ?? false",
    to: "false"
  },
  {
    name: "an uncertain call is run again",
    rule: "effect-twice",
    file: "machine/Conversations.ts",
    from: "!stage.idempotent",
    to: "false"
  },
  {
    name: "a post is doubled",
    rule: "notes",
    file: "machine/BoardRules.ts",
    from: "drafts: [draft], said",
    to: "drafts: [draft, posted(state, note, author, state.sequence + 1)], said"
  },
  {
    name: "an exclusive claim is granted twice",
    rule: "claims",
    file: "machine/BoardRules.ts",
    from: "joined && !(join && canJoin)",
    to: "joined && canJoin && !join"
  },
  {
    name: "a cohort's concurrency is ignored",
    rule: "order",
    file: "machine/Progress.ts",
    from: "task.plan.cohort?.concurrency ?? Infinity",
    to: "Infinity"
  }
]
