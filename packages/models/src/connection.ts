import { ModelUnauthorized } from "@effect-swarm/core"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { baseURLRule, InvalidModel, isBaseURL, type Options, reveal } from "./options.ts"
import type { Provider } from "./providers.ts"

const setting = (variable: string) =>
  Config.redacted(variable).pipe(
    Effect.map(reveal),
    Effect.orElseSucceed(() => "")
  )

/** The server's address: the option, else the provider's variable, else the hosted API. */
export const findBaseURL = Effect.fnUntraced(function* (id: string, provider: Provider, options: Options) {
  const { urlVariable, hosted } = provider
  const baseURL = options.baseURL ?? ((urlVariable && (yield* setting(urlVariable))) || hosted?.baseURL)
  if (baseURL === undefined) {
    return yield* new InvalidModel({ message: `${id} needs an address. Pass baseURL, or set ${urlVariable}.` })
  }
  if (!isBaseURL(baseURL)) return yield* new InvalidModel({ message: `${urlVariable} must be ${baseURLRule}.` })
  return baseURL
})

/** The key: the option, else the provider's variable. It is empty for a server that isn't hosted and was given none. */
export const findKey = Effect.fnUntraced(function* (id: string, provider: Provider, options: Options) {
  const candidates =
    options.apiKey === undefined ? yield* Effect.forEach(provider.keyVariables, setting) : [reveal(options.apiKey)]
  const key = candidates.find((candidate) => candidate !== "") ?? ""
  const remedy = `Set ${provider.keyVariables.join(" or ")}, or pass apiKey.`
  if (key === "" && provider.hosted !== undefined) {
    return yield* new ModelUnauthorized({ message: `${id} has no API key. ${remedy}` })
  }
  if (/[^ -~]/.test(key)) {
    return yield* new ModelUnauthorized({ message: `The API key for ${id} isn't one line of ASCII. ${remedy}` })
  }
  return Redacted.make(key)
})

/** A followed redirect would carry a key in `x-api-key` or `x-goog-api-key` to the other host. */
export const fetchInPlace: typeof fetch = (input, init) => fetch(input, { ...init, redirect: "manual" })
