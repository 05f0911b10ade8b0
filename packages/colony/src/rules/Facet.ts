import type { Facet } from "@effect-swarm/core"
import { apply } from "./Apply.ts"
import * as Channels from "./Channels.ts"
import type { Command, Deed } from "./Commands.ts"
import { lift } from "./Format1.ts"
import * as Notes from "./Notes.ts"
import * as Population from "./Population.ts"
import { next, wakeAt } from "./Progress.ts"
import { type Decision, initial, type Member, type State } from "./State.ts"
import * as Turns from "./Turns.ts"
import { Event, Request } from "./Schemas.ts"

const forMember = (state: State, member: Member, deed: Deed, occasion: Facet.Occasion): Decision => {
  const { run } = occasion
  switch (deed._tag) {
    case "ListChannels":
      return Channels.list(state)
    case "CreateChannel":
      return Channels.create(state, member, deed)
    case "MergeChannels":
      return Channels.merge(state, member, deed)
    case "Post":
      return Notes.post(state, member, deed, occasion)
    case "Query":
      return Notes.query(state, deed.query, run)
    case "Feed":
      return Notes.feed(state, deed.after, run)
    case "Subscribe":
      return Notes.subscribe(member, deed)
    case "Pin":
      return Notes.pin(state, member, deed)
    case "Claim":
      return Notes.claim(state, member, deed, occasion)
    case "ListModels":
      return Population.listModels(state)
    case "Spawn":
      return Population.spawn(state, member, deed.spec, deed.dice)
    case "RetireModel":
      return Population.retire(state, member, deed)
    case "Idle":
      return Turns.idle(state, member, deed.reason)
    case "Complete":
      return Turns.complete(state, member, deed.completion, run)
    case "Turn":
      return Turns.turn(state, member, deed, run)
    case "Look":
      return Turns.look(member, deed)
    case "OutOfBudget":
      return Turns.setAside(member, "budget")
  }
}

const decide = (state: State, command: Command, occasion: Facet.Occasion): Decision => {
  if (command._tag === "Found") return Population.found(state, command)
  if (state.goal === undefined) return "The run was not started as a colony. Start one with the colony's own run."
  if (state.ending) return "The colony has ended."
  if (command._tag === "Add") return Population.spawn(state, undefined, command.spec, 0)
  if (command._tag === "Configure") return Population.configure(state, command.changes, occasion.by)
  const member = state.members.get(occasion.taskId ?? "")
  return member ? forMember(state, member, command, occasion) : "The task is no member of the colony."
}

export const facet: Facet.Facet<State, Event, Command, Request> = {
  name: "colony",
  events: Event,
  requests: Request,
  initial,
  apply: (state, event) => apply(state, lift(state, event)),
  decide,
  next,
  wakeAt
}
