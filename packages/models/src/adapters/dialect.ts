import { dig } from "../faults.ts"
import type { CallOptions } from "../options.ts"
import type { Name } from "../providers.ts"

export const isClaude = ({ provider, model }: Name): boolean =>
  provider === "anthropic" || (provider === "openrouter" && model.startsWith("anthropic/"))

/** Anthropic's SDK adds this to the limit that it is given, which would let a reply outgrow its reservation. */
export const thinkingBudgetOf = (name: Name, options: CallOptions): number => {
  const thinking = dig(options.providerOptions, "anthropic", "thinking")
  if (name.provider !== "anthropic" || dig(thinking, "type") !== "enabled") return 0
  const budget = dig(thinking, "budgetTokens")
  return typeof budget === "number" ? budget : 1024
}

/** Where a file in a tool's result can go: in the result, in a user message after it, or nowhere. */
export type Placement = "result" | "after" | "omitted"

export const placementOf = (provider: string, mediaType: string): Placement => {
  if (mediaType.startsWith("image/") || mediaType === "application/pdf") {
    return ["anthropic", "openai", "google"].includes(provider) ? "result" : "after"
  }
  return provider === "google" && /^(audio|video)\//.test(mediaType) ? "after" : "omitted"
}
