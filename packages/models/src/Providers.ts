import type { LanguageModelV3 } from "@ai-sdk/provider"
import type { Dialect, Name } from "./Dialects.ts"
import { InvalidModel } from "./Options.ts"

export interface Connection {
  readonly baseURL: string
  readonly apiKey: string
  readonly fetch: typeof fetch
}

export interface Provider {
  /** The first that is set gives the key. */
  readonly keyVariables: ReadonlyArray<string>
  readonly urlVariable?: string
  /** A provider that isn't hosted has no default address or model, and needs no key. */
  readonly hosted?: { readonly baseURL: string; readonly model: string }
  /** What the manifests of all its models say. */
  readonly strengths: ReadonlyArray<string>
  readonly cautions: ReadonlyArray<string>
  readonly load: (model: string, connection: Connection, dialect: Dialect) => Promise<LanguageModelV3>
}

const providers: ReadonlyMap<string, Provider> = new Map(
  Object.entries<Provider>({
    anthropic: {
      keyVariables: ["ANTHROPIC_API_KEY"],
      urlVariable: "ANTHROPIC_BASE_URL",
      hosted: { baseURL: "https://api.anthropic.com/v1", model: "claude-sonnet-4-6" },
      strengths: ["writing and reviewing code", "long sequences of tool calls", "careful prose"],
      cautions: [],
      load: async (model, connection) => (await import("@ai-sdk/anthropic")).createAnthropic(connection)(model)
    },
    openai: {
      keyVariables: ["OPENAI_API_KEY"],
      urlVariable: "OPENAI_BASE_URL",
      hosted: { baseURL: "https://api.openai.com/v1", model: "gpt-5.4" },
      strengths: ["reasoning in many steps", "mathematics and code", "structured output"],
      cautions: ["hidden reasoning takes time and is billed as output"],
      load: async (model, connection) => (await import("@ai-sdk/openai")).createOpenAI(connection).responses(model)
    },
    google: {
      keyVariables: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
      hosted: { baseURL: "https://generativelanguage.googleapis.com/v1beta", model: "gemini-3.5-flash" },
      strengths: ["summaries and extraction"],
      cautions: ["safety filters may block a reply"],
      load: async (model, connection) => (await import("@ai-sdk/google")).createGoogleGenerativeAI(connection)(model)
    },
    openrouter: {
      keyVariables: ["OPENROUTER_API_KEY"],
      hosted: { baseURL: "https://openrouter.ai/api/v1", model: "anthropic/claude-sonnet-4.6" },
      strengths: ["general tasks"],
      cautions: ["abilities and speed depend on the model and on the host that serves it"],
      load: async (model, connection) =>
        (await import("@openrouter/ai-sdk-provider"))
          .createOpenRouter({ ...connection, compatibility: "strict" })
          .chat(model)
    },
    "openai-compatible": {
      keyVariables: ["OPENAI_COMPATIBLE_API_KEY"],
      urlVariable: "OPENAI_COMPATIBLE_BASE_URL",
      strengths: ["short, well-defined tasks"],
      cautions: ["tool calls may be unreliable"],
      load: async (model, connection, { streamOptions }) =>
        (await import("@ai-sdk/openai-compatible"))
          .createOpenAICompatible({
            ...connection,
            name: "openaiCompatible",
            includeUsage: streamOptions,
            supportsStructuredOutputs: true
          })
          .chatModel(model)
    }
  })
)

export const providerNamed = (name: string): Provider | undefined => providers.get(name)

/** Splits at the first colon only, as a model's own name may hold one: `openai-compatible:qwen3:8b`. */
export const splitId = (id: string): Name => {
  const [provider = "", ...rest] = id.split(":")
  return { provider, model: rest.join(":") }
}

export const resolveId = (id: string): readonly [Name, Provider] => {
  const name = splitId(String(id))
  const provider = providers.get(name.provider)
  if (provider === undefined) {
    const known = [...providers.keys()].join(", ")
    throw new InvalidModel({
      message: `${JSON.stringify(id)} names no provider. Write PROVIDER:MODEL, where PROVIDER is one of ${known}.`
    })
  }
  const model = name.model.trim() || provider.hosted?.model
  if (model === undefined) {
    throw new InvalidModel({ message: `${name.provider} has no default model. Write ${name.provider}:MODEL.` })
  }
  return [{ ...name, model }, provider]
}
