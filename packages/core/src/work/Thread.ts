import * as Effect from "effect/Effect"
import { type Entry, type Receipt, threadOf } from "../domain/Attempt.ts"
import type { EventOf } from "../domain/Event.ts"
import { type AssistantMessage, type ContentPart, text, type ToolCallPart } from "../domain/Message.ts"
import * as Value from "../domain/Value.ts"
import { report, type Session } from "./Session.ts"
import * as Transcript from "./Transcript.ts"

type Reason = EventOf<"agent.prompted">["reason"]
type Finish = EventOf<"model.replied">["finish"]

/** One conversation of a task, kept in step with the journal. */
export class Thread {
  readonly session: Session
  /** Absent for the task's own conversation. */
  readonly id: string | undefined
  readonly turns: Array<Transcript.Turn> = []
  readonly receipts = new Map<string, Receipt>()
  /** The turn that sets the task, once there is one. */
  task: Transcript.Turn | undefined
  /** The latest reply, until something other than its results follows it. */
  open: { readonly step: Transcript.Step; readonly finish: Finish } | undefined
  /** Whether a message came after the latest reply. */
  hasNews = false
  /** The tokens that the conversation may take, once the model has found it too long. */
  room = Infinity
  /** Since the last retry. */
  readonly counts = { steps: 0, task: 0, output: 0, verify: 0 }

  constructor(session: Session, id: string | undefined) {
    this.session = session
    this.id = id
  }

  /** The fields that each of its events has. */
  get address() {
    return { taskId: this.session.attempt.taskId, thread: this.id }
  }

  /** Reads back what earlier attempts stored. */
  static load(session: Session, id?: string): Effect.Effect<Thread> {
    const { countFrom, entries, inherited, receipts } = session.attempt
    const earlier = id === undefined ? inherited : []
    const all = [...earlier, ...entries.filter((entry) => threadOf(entry) === id)]
    return Effect.map(session.port.bodies(all.map(Transcript.bodyOf)), (bodies) => {
      const thread = new Thread(session, id)
      for (const [index, entry] of all.entries()) {
        Transcript.appendEntry(thread.turns, entry, bodies[index])
        if (index >= earlier.length) thread.note(entry, entry.sequence > countFrom ? 1 : 0)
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
    this.open = undefined
  }

  private replied(finish: Finish, weight: number) {
    const step = this.turns.at(-1)
    this.open = step?.role === "step" ? { step, finish } : undefined
    this.counts.steps += weight
    this.hasNews = false
  }

  private heard() {
    this.open = undefined
    this.hasNews = true
  }

  prompt(
    reason: Reason,
    parts: ReadonlyArray<ContentPart>,
    seen?: EventOf<"agent.prompted">["seen"]
  ): Effect.Effect<void> {
    this.turns.push(Transcript.said(parts))
    this.prompted(reason, 1)
    return report(this.session, {
      event: { type: "agent.prompted", ...this.address, reason, seen },
      body: Value.encodeWhole(parts, "prompt")
    })
  }

  /** Takes in a reply that was just reported. */
  addReply(message: AssistantMessage, finish: Finish): void {
    this.turns.push(Transcript.stepOf(message))
    this.replied(finish, 1)
  }

  /** Takes in messages whose delivery the run has journaled. */
  hear(sequences: ReadonlyArray<number>): Effect.Effect<void> {
    return Effect.map(this.session.port.bodies(sequences), (bodies) => {
      for (const body of bodies) this.turns.push(Transcript.said([text(Value.decode(body))]))
      this.heard()
    })
  }

  /** Takes in a result that is journaled, or about to be. */
  addResult({ id, name }: ToolCallPart, isError: boolean, content: ReadonlyArray<ContentPart>): void {
    this.open?.step.results.set(id, { id, name, isError, content })
  }

  finishCall(call: ToolCallPart, isError: boolean, content: ReadonlyArray<ContentPart>): Effect.Effect<void> {
    const { id, name } = call
    this.addResult(call, isError, content)
    this.session.inDoubt.delete(id)
    return report(this.session, {
      event: { type: "tool.finished", ...this.address, toolCallId: id, tool: name, isError },
      body: Value.encodeWhole(content, "result")
    })
  }
}
