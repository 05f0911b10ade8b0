import type { Model } from "@effect-swarm/core"
import type { Traits } from "../Dialects.ts"
import { dig } from "../Faults.ts"
import type { CallOptions } from "../Options.ts"

/** The model that one request goes to. */
export interface Target {
  /** As in a message that it wrote. */
  readonly provider: string
  readonly model: string
  readonly traits: Traits
  readonly options: CallOptions
  /** Whether it has refused a request for this file or this Schema, which is then left out. */
  readonly hasRefused: (thing: object) => boolean
}

export interface Reply extends Model.Reply {
  /** The usage in the provider's own form. */
  readonly rawUsage?: unknown
  /** Whether it bears the marks of Ollama or llama.cpp. */
  readonly isLocal?: boolean | undefined
}

/** The tokens set aside for thinking, which the output limit has to exceed. */
export const thinkingBudgetOf = ({ thinkingBudget }: Traits, { providerOptions }: CallOptions): number => {
  const thinking = dig(providerOptions, "anthropic", "thinking")
  const budgets = {
    anthropic: dig(thinking, "type") === "enabled" ? (dig(thinking, "budgetTokens") ?? 1024) : 0,
    openrouter: dig(providerOptions, "openrouter", "reasoning", "max_tokens")
  }
  const budget = thinkingBudget && budgets[thinkingBudget]
  return typeof budget === "number" ? budget : 0
}
