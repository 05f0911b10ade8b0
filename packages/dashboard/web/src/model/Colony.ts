// A colony in words.
import type { ColonyState } from "@effect-swarm/colony"
import * as Predicate from "effect/Predicate"
import type { Event, Moment } from "./Journal.ts"
import type { Member } from "./Members.ts"

export const waits: Record<ColonyState.Wait, { readonly label: string; readonly text: string }> = {
  asleep: { label: "asleep", text: "It sleeps until something concerns it." },
  paused: { label: "paused", text: "It takes its turn once the colony is unpaused." },
  delay: { label: "turn delay", text: "It sits out the turn delay." },
  slot: { label: "queued", text: "It waits for a slot." },
  turns: { label: "no turn left", text: "The colony's turns are used up." },
  budget: { label: "out of budget", text: "The budget has no room for its turn." }
}

export const endings: Record<NonNullable<ColonyState.ColonyState["reason"]>, string> = {
  done: "Every agent had ended.",
  asleep: "The agents that were left all slept, and nothing could wake them.",
  turn_limit: "It had used all of its turns.",
  budget: "Its budget had no room for another turn.",
  cancelled: "Someone stopped it."
}

/** The event whose body says why the agent sleeps, if it does, or did until the colony ended. */
export const sleepOf = ({ eventsOf }: Moment, { task, wait }: Member) => {
  const last = eventsOf(task.id).findLast(({ type }) => /^colony:(turn\.started|agent\.(idled|done))$/.test(type))
  const isOver = task.status === "completed" || task.status === "cancelled"
  return last?.type === "colony:agent.idled" && (wait === "asleep" || isOver) ? last.sequence : undefined
}

export const describeFilter = ({ channels, tags, text, types }: ColonyState.Filter) =>
  [
    types?.map((type) => type.replaceAll("_", " ")).join(" or ") ?? "anything",
    channels && `in ${channels.join(" or ")}`,
    tags && `tagged ${tags.join(" or ")}`,
    text !== undefined && `with “${text}”`
  ]
    .filter(Boolean)
    .join(" ")

/** What an agent completed with, or said. A fork may have given it any value, which is then its output. */
export const wordsIn = (body: unknown): { readonly summary?: string | undefined; readonly output?: unknown } => {
  const summary = Predicate.isRecord(body) ? [body["summary"], body["text"]].find(Predicate.isString) : undefined
  if (summary !== undefined && Predicate.isRecord(body)) return { summary, output: body["output"] }
  return typeof body === "string" ? { summary: body } : { output: body ?? undefined }
}

/** An event that agents can pin or claim, and that is no note. */
export const describeEvent = (event: Event): string => {
  switch (event.type) {
    case "colony:channel.created":
      return `${event.taskId} created the channel ${event.name}: ${event.purpose}`
    case "colony:channel.merged":
      return `${event.taskId} merged the channel ${event.from} into ${event.to}.`
    case "colony:agent.spawned":
      return `${event.taskId} joined as ${event.role}.`
    case "colony:agent.idled":
      return `${event.taskId} went to sleep.`
    case "colony:agent.done":
      return `${event.taskId} is done.`
    case "colony:agent.refused":
      return `The model of ${event.taskId} refused: ${event.reason}`
    case "colony:model.retired":
      return `${event.taskId} retired the model ${event.model}: ${event.reason}`
    case "colony:model.restored":
      return `${event.taskId} restored the model ${event.model}: ${event.reason}`
    case "colony:pin.added":
      return `${event.taskId} pinned #${event.eventId}.`
    case "colony:pin.removed":
      return `${event.taskId} unpinned #${event.eventId}.`
    case "claim.taken":
      return `${event.holder} claimed #${event.key}.`
    case "claim.released":
      return `${event.holder} no longer holds #${event.key}.`
    case "task.failed":
      return `${event.taskId} failed: ${event.error.message}`
    default:
      return event.type
  }
}
