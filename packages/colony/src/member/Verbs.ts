import type { Tool } from "@effect-swarm/core"
import { create_channel, list_channels, merge_channels } from "./verbs/Channels.ts"
import { complete, idle, subscribe } from "./verbs/Lifecycle.ts"
import { claim, pin, post } from "./verbs/Notes.ts"
import { list_models, retire_model, spawn } from "./verbs/Population.ts"
import { query } from "./verbs/Query.ts"

export const verbs: Readonly<Record<string, Tool.Any>> = {
  list_channels,
  create_channel,
  post,
  query,
  subscribe,
  pin,
  claim,
  merge_channels,
  list_models,
  spawn,
  retire_model,
  idle,
  complete
}
