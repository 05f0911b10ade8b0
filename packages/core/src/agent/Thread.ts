import * as Effect from "effect/Effect"
import { constTrue } from "effect/Function"
import { type Entry, type Receipt, threadOf } from "../domain/Attempt.ts"
import type { Unread } from "../domain/Command.ts"
import type { EventOf } from "../domain/Event.ts"
import { type ContentPart, type Message, text, type ToolCallPart } from "../domain/Message.ts"
import { InvalidValue } from "../domain/TaskErrors.ts"
import { type Execution, report } from "../runtime/Execution.ts"
import * as Memory from "../values/Memory.ts"
import * as Transcript from "../values/Transcript.ts"
import * as Value from "../values/Value.ts"
import { History } from "./History.ts"

type Reason = EventOf<"agent.prompted">["reason"]
type Finish = EventOf<"model.replied">["finish"]

const overflow = (length: number) => {
  const excess = Memory.excess("conversation", length)
  return (
    excess &&
    new InvalidValue({ message: `The conversation holds ${excess}. Have tools return less, or split the task.` })
  )
}

/** One conversation of a task, kept in step with the journal. */
export class Thread {
  readonly turns: Array<Transcript.Turn> = []
  readonly history = new History(this.turns)
  readonly receipts = new Map<string, Receipt>()
  /** The turn that sets the task, once there is one. */
  task: Transcript.Turn | undefined
  /** The messages that were sent to the task. Like the task itself, they are never trimmed away. */
  readonly pinned = new Set<Message>()
  /** What the model is told before a call's result, by the call's id. */
  readonly prefaces = new Map<string, ReadonlyArray<ContentPart>>()
  /** The latest reply, until something other than its results follows it. */
  open: { readonly step: Transcript.Step; readonly finish: Finish } | undefined
  /** Whether a message came after the latest reply. */
  hasNews = false
  /** The tokens that the conversation may take, by the id of each model that has found it too long. */
  readonly room = new Map<string, number>()
  /** Whether the latest turn asks again for an answer. */
  isAskedAgain = false
  /** Those of the nested agents that it runs within, and its own. */
  budgets: EventOf<"model.called">["budgets"]
  /** Whether its agent may stop to wait, which a nested one may only where its handler may be parked. */
  mayPark: () => boolean = constTrue
  /** The model of each try that has failed since its last reply. */
  failed: ReadonlyArray<string> = []
  /** About how much of memory it takes. */
  length = 0
  /** Since the last retry. */
  readonly counts = { steps: 0, task: 0, output: 0, verify: 0 }

  constructor(
    readonly execution: Execution,
    /** Absent for the task's own conversation. */
    readonly id: string | undefined
  ) {}

  /** The fields that each of its events has. */
  get address() {
    return { taskId: this.execution.attempt.taskId, thread: this.id }
  }

  /** Names a hook's call at this point of the thread, the same in every attempt. */
  ownerOf(hook: string): string {
    return `${this.id === undefined ? "" : `${this.id}/`}${hook}-${this.turns.length}`
  }

  /** Reads back what earlier attempts stored. */
  static load(execution: Execution, id?: string): Effect.Effect<Thread, InvalidValue> {
    const { countFrom, entries, inherited, receipts, ticket } = execution.attempt
    const pinned = new Set(execution.attempt.pinned)
    const earlier = id === undefined ? inherited : []
    const all = [...earlier, ...entries.filter((entry) => threadOf(entry) === id)]
    const length = Memory.lengthOf(all)
    const tooLong = overflow(length)
    if (tooLong) return tooLong
    return Effect.map(execution.port.bodies(all.map(Transcript.bodyOf)), (bodies) => {
      const thread = new Thread(execution, id)
      thread.length = length
      if (ticket?.thread === id) thread.failed = ticket?.failed ?? []
      for (const [index, entry] of all.entries()) {
        Transcript.appendEntry(thread.turns, entry, bodies[index])
        if (index >= earlier.length) thread.note(entry, entry.sequence > countFrom && !("rerun" in entry) ? 1 : 0)
        if (entry.type === "message.delivered" && pinned.has(entry.message)) thread.pinLatest()
      }
      for (const receipt of receipts) if (receipt.thread === id) thread.receipts.set(receipt.toolCallId, receipt)
      return thread
    })
  }

  private note(entry: Entry, weight: number) {
    if (entry.type === "agent.prompted") this.prompted(entry.reason, weight)
    if (entry.type === "model.replied") this.replied(entry.finish, weight)
    if (entry.type === "message.delivered") this.heard()
  }

  private prompted(reason: Reason, weight: number) {
    if (reason === "task") this.task = this.turns.at(-1)
    this.counts[reason] += weight
    this.isAskedAgain = reason === "output"
    this.open = undefined
  }

  private replied(finish: Finish, weight: number) {
    const step = this.turns.at(-1)
    this.open = step?.role === "step" ? { step, finish } : undefined
    this.counts.steps += weight
    this.hasNews = false
    this.isAskedAgain = false
  }

  private pinLatest() {
    const turn = this.turns.at(-1)
    if (turn?.role === "user") this.pinned.add(turn)
  }

  private heard() {
    this.open = undefined
    this.hasNews = true
    this.isAskedAgain = false
  }

  prompt(reason: Reason, parts: ReadonlyArray<ContentPart>, seen?: EventOf<"agent.prompted">["seen"]) {
    this.turns.push(Transcript.said(parts))
    this.prompted(reason, 1)
    return report(this.execution, {
      event: { type: "agent.prompted", ...this.address, reason, seen },
      body: Value.encodeWhole(parts, "prompt")
    })
  }

  /** Takes in a reply that was just reported. */
  addReply(reply: Transcript.Reply, finish: Finish, length: number): void {
    this.length += length
    this.turns.push(Transcript.stepOf(reply))
    this.replied(finish, 1)
  }

  /** Takes in messages whose delivery the run has journaled. */
  hear({ pinned, sequences }: Unread): Effect.Effect<void> {
    return Effect.map(this.execution.port.bodies(sequences), (bodies) => {
      for (const [index, sequence] of sequences.entries()) {
        this.turns.push(Transcript.said([text(Value.decode(bodies[index] ?? "null"))]))
        if (pinned.includes(sequence)) this.pinLatest()
      }
      this.heard()
    })
  }

  /** Why the conversation can't go on, if it has outgrown its share of memory. */
  get fault(): InvalidValue | undefined {
    return overflow(this.length) || undefined
  }

  /** Counts a tool's result, and throws if there is no room for it. */
  admitted(parts: ReadonlyArray<ContentPart>): ReadonlyArray<ContentPart> {
    for (const part of parts) this.length += part.type === "text" ? part.text.length : part.data.length
    const { fault } = this
    if (fault) throw fault
    return parts
  }

  /** Takes in a result that is journaled, or about to be. */
  addResult({ id, name }: ToolCallPart, isError: boolean, content: ReadonlyArray<ContentPart>): void {
    this.open?.step.results.set(id, { id, name, isError, content })
  }

  finishCall(call: ToolCallPart, isError: boolean, result: ReadonlyArray<ContentPart>): Effect.Effect<void> {
    const { id, name } = call
    const content = this.prefaces.get(id)?.concat(result) ?? result
    this.addResult(call, isError, content)
    this.execution.inDoubt.delete(id)
    return report(this.execution, {
      event: { type: "tool.finished", ...this.address, toolCallId: id, tool: name, isError },
      body: Value.encodeWhole(content, "result")
    })
  }
}
