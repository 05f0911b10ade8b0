import type { RunEvent } from "@effect-swarm/core"
import type { Expect, Work } from "./Evidence.ts"
import { fieldOf } from "./Posts.ts"

/** What a conversation says, as text: each prompt, message and reply in order, and each call's result by its id. */
export interface History {
  readonly turns: Array<string>
  readonly results: Map<unknown, string>
}

const turnOf = (role: unknown, content: unknown) => JSON.stringify([role, content])

export const historyOf = (messages: unknown): History => {
  const history: History = { turns: [], results: new Map() }
  for (const message of [messages ?? []].flat()) {
    const results = fieldOf(message, "results")
    if (!Array.isArray(results)) history.turns.push(turnOf(fieldOf(message, "role"), fieldOf(message, "content")))
    else for (const { content, id } of results) history.results.set(id, JSON.stringify(content))
  }
  return history
}

export const beginsWith = (whole: History, start: History): boolean =>
  start.turns.every((turn, index) => whole.turns[index] === turn) &&
  [...start.results].every(([id, result]) => whole.results.get(id) === result)

const joined = (...parts: ReadonlyArray<History | undefined>): History => ({
  turns: parts.flatMap((part) => part?.turns ?? []),
  results: new Map(parts.flatMap((part) => [...(part?.results ?? [])]))
})

interface Entry {
  /** The task that it continues, unless it has `inherited` another run's conversation. */
  readonly continues: string | undefined
  inherited?: History
  own: History
  /** Whether the model was to get less than all of it in the latest call. */
  isTrimmed?: boolean | undefined
}

/** Follows what each task has said and been told, and checks that a model is sent the conversation that its task continues. */
export class Histories {
  private readonly entries = new Map<string, Entry>()
  private readonly messages = new Map<number, unknown>()
  /** The tasks whose latest call was in their own conversation, and not a nested agent's. */
  private readonly speaking = new Set<string>()
  private readonly expect: Expect

  constructor(expect: Expect) {
    this.expect = expect
  }

  private before({ continues, inherited }: Entry) {
    return inherited ?? (continues === undefined ? undefined : this.of(continues))
  }

  /** With the conversations that it continues. */
  of(taskId: string): History {
    const entry = this.entries.get(taskId)
    return joined(entry && this.before(entry), entry?.own)
  }

  work(work: Work): void {
    const { taskId } = work
    const entry = this.entries.get(taskId)
    if (work.kind !== "model" || entry?.continues === undefined || entry.isTrimmed || !this.speaking.has(taskId)) return
    const isWhole = beginsWith(historyOf(work.messages), joined(this.before(entry)))
    this.expect(isWhole, "continues", `The model of ${taskId} was not sent the conversation of ${entry.continues}.`)
  }

  read(event: RunEvent): void {
    if (event.type === "task.created" || event.type === "task.spawned") {
      const continues = "agent" in event.task ? event.task.continues?.taskId : undefined
      return void this.entries.set(event.taskId, { continues, own: joined() })
    }
    const entry = "taskId" in event ? this.entries.get(event.taskId ?? "") : undefined
    if (!entry) return
    const isNested = "thread" in event && event.thread !== undefined
    if (event.type === "model.called") this.speaking[isNested ? "delete" : "add"](event.taskId)
    if (isNested) return
    const { body } = event
    const { results, turns } = entry.own
    switch (event.type) {
      case "model.called":
        return void (entry.isTrimmed = event.trimmed)
      case "agent.inherited":
        return void (entry.inherited = historyOf(body))
      case "agent.reset":
        return void (entry.own = joined())
      case "agent.prompted":
        return void turns.push(turnOf("user", body))
      case "message.received":
        return void this.messages.set(event.sequence, body)
      case "message.delivered":
        return void turns.push(turnOf("user", [{ type: "text", text: this.messages.get(event.message) }]))
      case "model.replied":
        return void turns.push(turnOf("assistant", fieldOf(body, "content")))
      case "tool.finished":
        results.set(event.toolCallId, JSON.stringify(body))
    }
  }
}
