import * as Args from "@effect/cli/Args"
import { count, anyWord, prose, text, toggle, word } from "../Flags.ts"
import { by, carryingOn, colonySettings, handledBy, oneRun } from "./Common.ts"

const answering = handledBy(() => import("../commands/Answering.ts"))
const requesting = handledBy(() => import("../commands/Requesting.ts"))

const request = { ...oneRun, by }

const verdict = {
  ...request,
  ...carryingOn,
  words: Args.repeated(word("approval", "An approval's id.")),
  all: toggle("all", "Answer every call that the run waits for now. In a terminal, approve shows them and asks."),
  reason: prose("reason", "Journaled. The model is told the reason for a denial.")
}

export const steering = [
  answering(
    "approve",
    { ...verdict, arguments: text("arguments", "JSON", "Replaces the call's arguments.") },
    (_) => _.approve
  ),
  answering("deny", verdict, (_) => _.deny),
  answering(
    "reconcile",
    {
      ...request,
      ...carryingOn,
      words: Args.repeated(word("task", "A task's id.")),
      call: text("call", "CALL", "Answer for this tool call of the task, instead of the task."),
      attempt: count("attempt", "The attempt that you checked. Needed once more than one has needed an answer."),
      retry: toggle("retry", "Let it run again. An agent carries on from its conversation."),
      restart: toggle("restart", "Let the task run again, with a new conversation."),
      output: text("output", "JSON", "Complete it with this output."),
      fail: text("fail", "MESSAGE", "Fail it with this message.")
    },
    (_) => _.reconcile
  ),
  requesting(
    "message",
    {
      ...request,
      ...carryingOn,
      words: Args.repeated(anyWord("agent text", "The agent's task id, or its name in a colony, and then the message."))
    },
    (_) => _.message
  ),
  requesting(
    "configure",
    {
      ...request,
      ...colonySettings,
      tiers: text("tiers", "JSON", 'Models of the pool by tier, such as {"heavy":"NAME"}. null is the default model.'),
      tierWeights: text("tier-weights", "JSON", 'The odds of each tier for a spawn that names none: {"light":3}.')
    },
    (_) => _.configure
  ),
  requesting("pause", request, (_) => _.pause),
  requesting("unpause", request, (_) => _.unpause),
  requesting("cancel", request, (_) => _.cancel)
] as const
