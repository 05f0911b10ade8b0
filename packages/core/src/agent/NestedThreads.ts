import { hadEffect, threadOf } from "../domain/Attempt.ts"
import type { ContentPart } from "../domain/Message.ts"
import { EffectWouldRepeat, UncertainToolCall } from "../domain/TaskErrors.ts"
import type { Execution } from "../runtime/Execution.ts"
import { quote } from "../text/Format.ts"
import { hash } from "../text/Hash.ts"
import * as Value from "../values/Value.ts"
import { keysOf } from "./IdempotencyKeys.ts"
import { instructionsOf } from "./Output.ts"
import { type Asker, principalOf, unknownPrincipal } from "./Principals.ts"
import { areToldAlike, ownerIn } from "./ThreadNames.ts"

const restart = "Check what it did, then name the task in restartTaskIds, taskOutputs or taskFailures."

/** It holds the task even if the handler catches it. */
const wouldRepeat = (execution: Execution, tool: string) =>
  (execution.repeat ??= new EffectWouldRepeat({
    message: `A nested agent was asked the same before, and it called ${quote(tool)}, which is not idempotent. Its model, its tools or what they were given have changed or cannot be compared, so nobody knows whether that was for the same job. ${restart} A restart asks every nested agent anew, and their calls may have new keys. To prevent this, give each call a key: runAgent(agent, { prompt, key: customerId }).`,
    remedies: [{ kind: "restart", text: restart }]
  }))

/** Finds the nested conversations of one call of a handler, so that each answers its own question and no other. */
export class NestedThreads {
  /** What earlier attempts stored, and this one has not asked for. */
  private readonly unclaimed: Set<string>
  /** The threads whose calls a fresh start made the task forget. */
  private readonly forgotten: ReadonlySet<string | undefined>
  /** How often each question was asked, as asking twice means wanting two answers. */
  private readonly asked = new Map<string, number>()

  /** How many conversations have failed, and how many had when each question was last asked. */
  private failures = 0
  private readonly latest = new Map<string, { readonly thread: string; readonly failures: number }>()

  constructor(
    private readonly execution: Execution,
    private readonly owner: string
  ) {
    const threads = execution.attempt.entries.flatMap((entry) => threadOf(entry) ?? [])
    this.unclaimed = new Set(threads.filter((thread) => thread.slice(0, thread.lastIndexOf("/")) === owner))
    this.forgotten = new Set(execution.attempt.forgottenCalls.map(({ thread }) => thread))
  }

  private claim(thread: string) {
    this.unclaimed.delete(thread)
    return thread
  }

  private next(question: string) {
    const count = (this.asked.get(question) ?? 0) + 1
    this.asked.set(question, count)
    return `${question}-${count}`
  }

  /** The count of an unknown principal is only a place in a loop, so another conversation's name would lend it keys. */
  private unused(question: string) {
    let thread = this.next(question)
    while (this.unclaimed.has(thread) || this.forgotten.has(thread)) thread = this.next(question)
    return thread
  }

  /** Notes that a conversation failed, as its handler may well try it again. */
  failed(thread: string): void {
    this.failures++
    keysOf(this.execution).abandon(thread)
  }

  /** A question that comes again after a failure is from a batch that is being retried, so it takes its earlier keys. */
  private noteAsked(question: string, thread: string) {
    const earlier = this.latest.get(question)
    if (earlier && earlier.failures < this.failures) keysOf(this.execution).abandon(earlier.thread)
    this.latest.set(question, { thread, failures: this.failures })
  }

  /** Gives a new thread back, unless it could repeat, under a new key, a call of a stored conversation or a failed one. */
  private anew(asked: string) {
    const { execution } = this
    const { attempt, inDoubt } = execution
    const keys = keysOf(execution)
    const isAlike = (thread: string) => areToldAlike(asked, thread) && !keys.areApart(asked, thread)
    for (const [thread, tool] of keys.abandoned) {
      if (!isAlike(thread)) continue
      if ([...inDoubt.values()].includes(thread)) {
        this.failures++
        throw new UncertainToolCall({ message: "The nested agent was asked the same before, and a call was cut off." })
      }
      if (!keys.areSame(asked, thread)) throw wouldRepeat(execution, tool)
    }
    const within = new Set<string | undefined>([...this.unclaimed].filter(isAlike))
    if (within.size === 0) return asked
    for (const receipt of attempt.receipts) {
      if (!within.has(receipt.thread) && !within.has(ownerIn(receipt.thread))) continue
      if (hadEffect(receipt)) throw wouldRepeat(execution, receipt.tool)
      within.add(receipt.toolCallId)
    }
    return asked
  }

  /** The thread for this question: a stored one if that is known to answer it, or else a new one. */
  threadFor(asker: Asker, parts: ReadonlyArray<ContentPart>): string {
    const { agent, key } = asker
    const hashOf = (...told: ReadonlyArray<unknown>) => hash(Value.encodeWhole(told, "prompt"))
    const instructions = instructionsOf(agent)
    const bare = `${this.owner}/${hashOf(instructions, agent.model?.id ?? null, parts)}`
    const principal = principalOf(this.execution, asker)
    if (principal.name === "") return this.claim(this.next(bare))
    if (this.execution.repeat) throw this.execution.repeat
    const question = `${bare}~${hashOf(instructions, parts).slice(0, 16)}${principal.name}`
    if (principal.name === unknownPrincipal) return this.anew(this.unused(question))
    const thread = this.next(question)
    this.noteAsked(question, thread)
    if (this.unclaimed.has(thread)) return this.claim(thread)

    // A conversation that was stored with no principal is this one's only if nothing about the agent can have differed.
    const isFixed =
      principal.lasts && (agent.toolsContext === undefined || this.execution.definition.closures.isFixed(agent))
    const stored = `${bare}-${(this.asked.get(bare) ?? 0) + 1}`
    if (isFixed && key === undefined && this.unclaimed.has(stored)) return this.claim(this.next(bare))
    return this.anew(thread)
  }
}
