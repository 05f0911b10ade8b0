import { Model } from "@effect-swarm/core"

/** An event, as `query` and a digest show it. */
export interface Card {
  readonly id: number
  readonly type: string
  readonly author: string
  readonly channel?: string
  readonly text: string
  readonly refs?: ReadonlyArray<number>
  readonly tags?: ReadonlyArray<string>
  readonly claimed_by?: ReadonlyArray<string>
}

export interface Channel {
  readonly name: string
  readonly tags: ReadonlyArray<string>
}

interface Replies {
  list_logs: ReadonlyArray<string>
  read_log: ReadonlyArray<string>
  list_models: { models: ReadonlyArray<{ name: string; cost_class?: string }> }
  list_channels: { channels: ReadonlyArray<Channel> }
  create_channel: { name?: string; similar?: ReadonlyArray<Channel> }
  query: { events: ReadonlyArray<Card> }
  claim: { granted: boolean }
}

/** What a stand-in can make out in a request. It has no other memory. */
export const viewOf = ({ instructions, messages }: Model.Request) => {
  const results = messages.flatMap((message) => (message.role === "tool" ? message.results : []))
  const told = messages.flatMap((message) => (message.role === "user" ? Model.textOf(message.content) : []))
  const last = messages.at(-1)
  const digest = last?.role === "user" ? /<digest>\n(.*)\n/.exec(Model.textOf(last.content))?.[1] : undefined
  const news: ReadonlyArray<Card> = JSON.parse(digest ?? "[]")
  return {
    role: /your role is "(.*)"/.exec(instructions)?.[1],
    prompt: told[0] ?? "",
    /** The events that woke it just now. */
    news,
    lastCall: results.at(-1)?.name,
    /** The latest reply of a tool. */
    replyOf: <Name extends keyof Replies>(tool: Name): Replies[Name] | undefined => {
      const result = results.findLast(({ isError, name }) => name === tool && !isError)
      return result && JSON.parse(Model.textOf(result.content))
    }
  }
}

export type View = ReturnType<typeof viewOf>
