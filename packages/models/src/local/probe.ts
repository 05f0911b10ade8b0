// A local server's window is a setting of the server, which each kind tells in its own way.
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { json } from "node:stream/consumers"
import { within } from "../bodies.ts"
import { dig } from "../faults.ts"
import { limits } from "../limits.ts"

export interface Server {
  readonly baseURL: string
  readonly key: Redacted.Redacted
}

export interface Finding {
  /** Ollama and LM Studio tell it only while the model is loaded. */
  readonly window: number | undefined
  /** Whether this kind of server answers a prompt that is too long, rather than refuse it. */
  readonly cuts: boolean
  /** Whether the model reads images, and whether it is shown tools, where the server says. */
  readonly images?: unknown
  readonly tools?: unknown
}

const get = (url: string, { key }: Server, init: RequestInit = {}) =>
  Effect.tryPromise(async (signal) => {
    const headers = Redacted.value(key) ? { authorization: `Bearer ${Redacted.value(key)}` } : {}
    const { body, ok } = await fetch(url, { ...init, headers, redirect: "manual", signal })
    return ok && body ? await json(within(body, limits.listBytes)) : await body?.cancel()
  }).pipe(
    Effect.timeout("5 seconds"),
    Effect.orElseSucceed(() => undefined)
  )

const count = (...values: ReadonlyArray<unknown>) => values.filter(Predicate.isNumber).find((value) => value >= 1)

const named = (list: unknown, field: string, model: string): unknown =>
  (Array.isArray(list) ? list : []).find((entry) =>
    [model, `${model}:latest`].some((name) => name.toLowerCase() === String(dig(entry, field)).toLowerCase())
  )

export const probe = Effect.fnUntraced(function* (
  server: Server,
  model: string
): Effect.fn.Return<Finding | undefined> {
  const root = server.baseURL.replace(/\/v\d+$/, "")
  const ollama = dig(yield* get(`${root}/api/ps`, server), "models")
  if (Array.isArray(ollama)) {
    const shown = yield* get(`${root}/api/show`, server, { method: "POST", body: JSON.stringify({ model }) })
    const capabilities = dig(shown, "capabilities")
    const images = Array.isArray(capabilities) ? capabilities.includes("vision") : undefined
    return { window: count(dig(named(ollama, "name", model), "context_length")), cuts: true, images }
  }
  const props = yield* get(`${root}/props?model=${encodeURIComponent(model)}`, server)
  const llamaCpp = count(dig(props, "default_generation_settings", "n_ctx"))
  if (llamaCpp) return { window: llamaCpp, cuts: false, tools: dig(props, "chat_template_caps", "supports_tools") }
  const vllm = count(
    dig(named(dig(yield* get(`${server.baseURL}/models`, server), "data"), "id", model), "max_model_len")
  )
  if (vllm) return { window: vllm, cuts: false }
  const lmStudio = named(dig(yield* get(`${root}/api/v0/models`, server), "data"), "id", model)
  return dig(lmStudio, "state") ? { window: count(dig(lmStudio, "loaded_context_length")), cuts: true } : undefined
})
