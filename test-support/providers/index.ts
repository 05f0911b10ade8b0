import { anthropic } from "./anthropic.ts"
import { gemini } from "./gemini.ts"
import { mistral } from "./mistral.ts"
import { ollama } from "./ollama.ts"
import { openai } from "./openai.ts"
import { openRouter } from "./openRouter.ts"
import { textOnly } from "./textOnly.ts"

export * from "./neutral.ts"
export { ollama } from "./ollama.ts"
export { conform } from "./schemas.ts"
export { apiKey, standIn } from "./standIn.ts"

/** One model for each set of rules. */
export const providers = {
  sonnet: anthropic("claude-sonnet-4-6"),
  fable: anthropic("claude-fable-5-2"),
  gpt: openai("gpt-5.4"),
  gemini2: gemini("gemini-2.5-flash"),
  gemini3: gemini("gemini-3.5-flash"),
  routedClaude: openRouter("anthropic", "claude-fable-5.2"),
  routedGemini: openRouter("google", "gemini-3.5-flash"),
  routedGpt: openRouter("openai", "gpt-5.4"),
  routedMistral: openRouter("mistralai", "mistral-medium-3.1"),
  ollama: ollama("qwen3-vl:8b"),
  mistral: mistral("mistral-medium-latest"),
  textOnly: textOnly("plain-chat")
}
