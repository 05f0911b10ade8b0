import type { LanguageModelV3 } from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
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
  readonly manifest: Model.Manifest
  readonly load: (model: string, connection: Connection, dialect: Dialect) => Promise<LanguageModelV3>
}

const providers: ReadonlyMap<string, Provider> = new Map(
  Object.entries<Provider>({
    anthropic: {
      keyVariables: ["ANTHROPIC_API_KEY"],
      urlVariable: "ANTHROPIC_BASE_URL",
      hosted: { baseURL: "https://api.anthropic.com/v1", model: "claude-sonnet-4-6" },
      manifest: {
        strengths: ["writing and reviewing code", "long sequences of tool calls", "careful prose"],
        cautions: ["takes no audio or video"],
        costClass: "moderate"
      },
      load: async (model, connection) => (await import("@ai-sdk/anthropic")).createAnthropic(connection)(model)
    },
    openai: {
      keyVariables: ["OPENAI_API_KEY"],
      urlVariable: "OPENAI_BASE_URL",
      hosted: { baseURL: "https://api.openai.com/v1", model: "gpt-5.4" },
      manifest: {
        strengths: ["reasoning in many steps", "mathematics and code", "structured output"],
        cautions: ["hidden reasoning takes time and is billed as output"],
        costClass: "moderate"
      },
      load: async (model, connection) => (await import("@ai-sdk/openai")).createOpenAI(connection).responses(model)
    },
    google: {
      keyVariables: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
      hosted: { baseURL: "https://generativelanguage.googleapis.com/v1beta", model: "gemini-3.5-flash" },
      manifest: {
        strengths: ["very long inputs", "images, audio and video", "summaries and extraction"],
        cautions: ["safety filters may block a reply"],
        costClass: "moderate"
      },
      load: async (model, connection) => (await import("@ai-sdk/google")).createGoogleGenerativeAI(connection)(model)
    },
    openrouter: {
      keyVariables: ["OPENROUTER_API_KEY"],
      hosted: { baseURL: "https://openrouter.ai/api/v1", model: "anthropic/claude-sonnet-4.6" },
      manifest: {
        strengths: ["general tasks"],
        cautions: ["abilities and speed depend on the model and on the host that serves it"],
        costClass: "moderate"
      },
      load: async (model, connection) =>
        (await import("@openrouter/ai-sdk-provider"))
          .createOpenRouter({ ...connection, compatibility: "strict" })
          .chat(model)
    },
    "openai-compatible": {
      keyVariables: ["OPENAI_COMPATIBLE_API_KEY"],
      urlVariable: "OPENAI_COMPATIBLE_BASE_URL",
      manifest: {
        strengths: ["short, well-defined tasks", "work in bulk"],
        cautions: ["the window may be small", "tool calls may be unreliable"],
        costClass: "cheap"
      },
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

/** The provider's manifest, with the cost class that the model's name suggests. */
export const manifestOf = ({ provider, model }: Name): Model.Manifest => {
  const known = providers.get(provider)
  const manifest = known?.manifest ?? { strengths: ["general tasks"], cautions: [], costClass: "moderate" }
  if (known?.hosted === undefined) return manifest
  if (/\b(haiku|mini|nano|lite|free)\b/.test(model)) return { ...manifest, costClass: "cheap" }
  return /\b(opus|fable|pro)\b/.test(model) ? { ...manifest, costClass: "expensive" } : manifest
}
