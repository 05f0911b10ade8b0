// A local server's window is a setting of the server, which each kind tells in its own way.
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { json } from "node:stream/consumers"
import { within } from "../Bodies.ts"
import { dig } from "../Faults.ts"
import { limits } from "../Limits.ts"

export interface Server {
  readonly baseURL: string
  readonly key: Redacted.Redacted
}

export interface Finding {
  /** Ollama and LM Studio tell it only while the model is loaded. */
  readonly window: number | undefined
  /** Whether this kind of server answers a prompt that is too long, rather than refuse it. */
  readonly cuts: boolean
  /** The media types that the model reads, and whether it is shown tools, where the server says. */
  readonly files?: ReadonlyArray<string> | undefined
  readonly tools?: unknown
}

/** A GET, or with `sent` a POST. Any failure gives nothing. */
const ask = (url: string, { key }: Server, sent?: object) =>
  Effect.tryPromise(async (signal) => {
    const headers = {
      ...(Redacted.value(key) && { authorization: `Bearer ${Redacted.value(key)}` }),
      ...(sent && { "content-type": "application/json" })
    }
    const post = sent && { method: "POST", body: JSON.stringify(sent) }
    const { body, ok } = await fetch(url, { ...post, headers, redirect: "manual", signal })
    return ok && body ? await json(within(body, limits.listBytes)) : await body?.cancel()
  }).pipe(Effect.orElseSucceed(() => undefined))

const orNothingAfter = <A>(seconds: number, answer: Effect.Effect<A>) =>
  Effect.orElseSucceed(Effect.timeout(answer, seconds * 1000), () => undefined)

const count = (...values: ReadonlyArray<unknown>) => values.filter(Predicate.isNumber).find((value) => value >= 1)

const named = (list: unknown, field: string, model: string): unknown =>
  (Array.isArray(list) ? list : []).find((entry) =>
    [model, `${model}:latest`].some((name) => name.toLowerCase() === String(dig(entry, field)).toLowerCase())
  )

const askEach = Effect.fnUntraced(function* (server: Server, model: string): Effect.fn.Return<Finding | undefined> {
  const root = server.baseURL.replace(/\/v\d+$/, "")
  const ollama = dig(yield* ask(`${root}/api/ps`, server), "models")
  if (Array.isArray(ollama)) {
    const capabilities = dig(yield* ask(`${root}/api/show`, server, { model }), "capabilities")
    const isBlind = Array.isArray(capabilities) && !capabilities.includes("vision")
    const files = isBlind ? [] : ["image/png", "image/jpeg", "image/webp"]
    return { window: count(dig(named(ollama, "name", model), "context_length")), cuts: true, files }
  }
  const props = yield* ask(`${root}/props?model=${encodeURIComponent(model)}`, server)
  const llamaCpp = count(dig(props, "default_generation_settings", "n_ctx"))
  if (llamaCpp) {
    const isBlind = dig(props, "modalities", "vision") === false && dig(props, "modalities", "audio") !== true
    const files = isBlind ? [] : ["image/png", "image/jpeg", "image/gif", "audio/wav", "audio/mpeg"]
    return { window: llamaCpp, cuts: false, files, tools: dig(props, "chat_template_caps", "supports_tools") }
  }
  const vllm = count(
    dig(named(dig(yield* ask(`${server.baseURL}/models`, server), "data"), "id", model), "max_model_len")
  )
  if (vllm) return { window: vllm, cuts: false }
  const lmStudio = named(dig(yield* ask(`${root}/api/v0/models`, server), "data"), "id", model)
  return dig(lmStudio, "state") ? { window: count(dig(lmStudio, "loaded_context_length")), cuts: true } : undefined
})

export const probe = (server: Server, model: string): Effect.Effect<Finding | undefined> =>
  orNothingAfter(5, askEach(server, model))

/** What the server counts of a prompt of about this many tokens. One that cuts prompts counts at most its window. */
export const countFor = (server: Server, model: string, tokens: number): Effect.Effect<number | undefined> => {
  const sent = { model, max_tokens: 1, messages: [{ role: "user", content: " a".repeat(tokens) }] }
  return Effect.map(orNothingAfter(300, ask(`${server.baseURL}/chat/completions`, server, sent)), (reply) =>
    count(dig(reply, "usage", "prompt_tokens"))
  )
}
