import type { RunEvent } from "@effect-swarm/core"
import { fieldOf } from "./Posts.ts"

interface Filter {
  readonly channels?: ReadonlyArray<string>
  readonly types?: ReadonlyArray<string>
  readonly tags?: ReadonlyArray<string>
  readonly text?: string
}

interface Listener {
  filters: Array<Filter>
  cursor: number
  refused: boolean
}

const isFilter = (value: unknown): value is Filter => typeof value === "object" && value !== null

const filtersIn = (value: unknown) => [value].flat().filter(isFilter)

/** The types that match only a filter that names them. */
const housekeeping: Readonly<Record<string, string>> = { "colony:agent.done": "done", "colony:agent.idled": "idle" }

/** Works out from a colony's journal which posts, pins and farewells concern whom. */
export class Attention {
  private readonly listeners = new Map<string, Listener>()
  private readonly aliases = new Map<string, string>()
  private readonly events: Array<RunEvent> = []

  private home(channel: string): string {
    const alias = this.aliases.get(channel)
    return alias === undefined ? channel : this.home(alias)
  }

  private meets({ channels, tags, text, types }: Filter, event: RunEvent) {
    if (event.type !== "channel.posted")
      return !(channels ?? tags ?? text) && types?.includes(housekeeping[event.type] ?? "")
    const body = String(fieldOf(event.body, "text")).toLowerCase()
    return (
      (types?.includes("post") ?? true) &&
      (channels?.some((channel) => this.home(channel) === this.home(event.channel)) ?? true) &&
      (tags?.some((tag) => event.tags?.includes(tag)) ?? true) &&
      body.includes(text ?? "")
    )
  }

  /** The first event that concerns an agent, and that it has not been shown. */
  owed(name: string): RunEvent | undefined {
    const { cursor = Infinity, filters = [], refused } = this.listeners.get(name) ?? {}
    return this.events.find((event) => {
      if (event.sequence <= cursor || fieldOf(event, "taskId") === name) return false
      if (fieldOf(event, "to") === name) return true
      return !refused && (event.type === "colony:pin.added" || filters.some((filter) => this.meets(filter, event)))
    })
  }

  read(event: RunEvent): void {
    const field = (name: string) => fieldOf(event, name)
    const name = String(field("taskId"))
    if (["channel.posted", "colony:pin.added", ...Object.keys(housekeeping)].includes(event.type))
      this.events.push(event)
    if (event.type === "colony:channel.merged") this.aliases.set(String(field("from")), String(field("to")))
    if (event.type === "colony:agent.spawned")
      this.listeners.set(name, { filters: filtersIn(field("subscriptions")), cursor: event.sequence, refused: false })
    const listener = this.listeners.get(name)
    if (!listener) return
    if (event.type === "colony:agent.looked") listener.cursor = Number(field("upTo"))
    if (event.type === "colony:agent.refused") listener.refused = true
    if (event.type === "colony:turn.started") listener.refused = false
    if (event.type === "colony:agent.subscribed") listener.filters.push(...filtersIn(field("filter")))
    if (event.type === "colony:agent.unsubscribed")
      listener.filters = listener.filters.filter((filter) => JSON.stringify(filter) !== JSON.stringify(field("filter")))
  }
}
