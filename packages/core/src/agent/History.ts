import { isEmpty, type Message } from "../domain/Message.ts"
import * as Transcript from "../values/Transcript.ts"
import * as Tokens from "./Tokens.ts"

const defaultResultLength = 50_000

type Tools = ReadonlyMap<string, { readonly maxResultLength?: number | undefined }>

const resultsIn = (turn: Transcript.Turn | undefined) => (turn?.role === "step" ? turn.results.size : 0)

/** A thread's turns as a model may see them. Each is converted and counted once, and keeps its objects from then on. */
export class History {
  readonly messages: Array<Message> = []
  tokens = 0
  /** Whether the model is shown only the start of some result. */
  hasCutResult = false
  /** The turns that are converted, and of the last one its place in `messages` and the results that it had. */
  private seen = { turns: 0, from: 0, results: 0 }

  constructor(private readonly turns: ReadonlyArray<Transcript.Turn>) {}

  /** The messages of one turn: no empty reply, and of each result at most `longest` characters. */
  show(turn: Transcript.Turn, tools: Tools, longest = Infinity): Array<Message> {
    return Transcript.messagesOf([turn], (result) => {
      const limit = Math.min(longest, tools.get(result.name)?.maxResultLength ?? defaultResultLength)
      const shown = Transcript.cut(result, limit)
      this.hasCutResult ||= shown !== result
      return shown
    }).filter((message) => message.role !== "assistant" || !isEmpty(message))
  }

  /** Takes in what the thread has gained. Only its last turn can have changed. */
  catchUp(tools: Tools): this {
    const { messages, seen, turns } = this
    const hasChanged = resultsIn(turns[seen.turns - 1]) !== seen.results
    if (hasChanged) this.tokens -= Tokens.inMessages(messages.splice(seen.from))
    for (const turn of turns.slice(seen.turns - Number(hasChanged))) {
      this.seen = { turns: turns.length, from: messages.length, results: resultsIn(turn) }
      const shown = this.show(turn, tools)
      this.tokens += Tokens.inMessages(shown)
      messages.push(...shown)
    }
    return this
  }
}
