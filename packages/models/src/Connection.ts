import { ModelUnauthorized } from "@effect-swarm/core"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import { advise } from "./Faults.ts"
import { InvalidModel, type Options, reveal, type Secret } from "./Options.ts"
import type { Provider } from "./Providers.ts"

export interface Address {
  readonly baseURL: string
  /** The option or the variable that gave it. The hosted API has none. */
  readonly source: string | undefined
}

/** Some readers of `.env` files leave the quotes on. */
const unquoted = (value: Secret) =>
  reveal(value)
    .replace(/^(["'])(.*)\1$/s, "$2")
    .trim()

const setting = (variable: string) =>
  Effect.map(Config.option(Config.redacted(variable)), (value) => Option.getOrUndefined(Option.map(value, unquoted)))

const addressFault = (url: string, otherwise: string) => {
  if (url === "") return `is empty. Give the server's address, or ${otherwise}`
  if (!/^https?:\/\//i.test(url)) return "must start with http:// or https://, as in http://localhost:11434/v1"
  if (!URL.canParse(url) || /\s/.test(url)) return "must be a URL, such as http://localhost:11434/v1"
  if (/^[^/]*\/\/[^/]*@/.test(url)) return "must hold no user or password. Give the key by itself"
  return /[?#]/.test(url) ? "must have no query or fragment, as a path is added to it" : undefined
}

/** The message never quotes the value, which may hold a password. */
const addressOf = (given: string, source: string, otherwise: string): Either.Either<Address, InvalidModel> => {
  const url = unquoted(given)
  const fault = addressFault(url, otherwise)
  if (fault !== undefined) return Either.left(new InvalidModel({ message: `${source} ${fault}.` }))
  return Either.right({ baseURL: url.replace(/(?<!\/)(\/(chat\/completions|messages|responses))?\/*$/, ""), source })
}

/**
 * The server's address: the option, else the provider's variable, else the hosted API. One that is there but empty is
 * refused, as it was meant to keep the prompts elsewhere. Throws `InvalidModel` if that is the option.
 */
export const findAddress = (id: string, provider: Provider, options: Options): Effect.Effect<Address, InvalidModel> => {
  const { urlVariable, hosted } = provider
  if ("baseURL" in options) {
    const given = addressOf(options.baseURL ?? "", "baseURL", "leave the option out to use the default")
    return Effect.succeed(Either.getOrThrowWith(given, (error) => error))
  }
  const fallback = hosted
    ? Effect.succeed({ baseURL: hosted.baseURL, source: undefined })
    : new InvalidModel(
        advise(`${id} needs an address.`, `Pass baseURL, or set ${urlVariable}.`, {
          kind: "set-variable",
          value: urlVariable
        })
      )
  if (urlVariable === undefined) return fallback
  const otherwise = hosted ? `unset it to use ${hosted.baseURL}` : "choose a hosted provider"
  return setting(urlVariable).pipe(
    Effect.mapError(() => new InvalidModel({ message: `${urlVariable} can't be read. Check the ConfigProvider.` })),
    Effect.flatMap((url): Effect.Effect<Address, InvalidModel> =>
      url === undefined ? fallback : addressOf(url, urlVariable, otherwise)
    )
  )
}

/** What to try if the server seems not to know the path. Some serve their API at the root, so no version is added. */
export const adviceOn = ({ baseURL, source }: Address, { hosted }: Provider): string | undefined => {
  if (source === undefined || /\/v\d/.test(new URL(baseURL).pathname)) return undefined
  return `${source} has no API version, and most servers need it to end in ${hosted ? new URL(hosted.baseURL).pathname : "/v1"}.`
}

/**
 * The key: the option, else the provider's variable. An option that is there but undefined never stands for the
 * variable, whose key may be for another server or account. Only a server that isn't hosted may go without one.
 */
export const findKey = Effect.fnUntraced(function* (id: string, provider: Provider, options: Options) {
  const variables = provider.keyVariables.join(" or ")
  const isGiven = "apiKey" in options
  const candidates = isGiven
    ? [unquoted(options.apiKey ?? "")]
    : yield* Effect.mapError(
        Effect.forEach(provider.keyVariables, setting),
        () => new ModelUnauthorized({ message: `${variables} can't be read. Check the ConfigProvider.` })
      )
  const key = candidates.find(Boolean) ?? ""
  const refuse = (problem: string) =>
    new ModelUnauthorized(
      isGiven
        ? advise(problem, `Give apiKey a key, or leave the option out to use ${variables}.`)
        : advise(problem, `Set ${variables}, or pass apiKey.`, { kind: "set-variable", value: variables })
    )
  if (key === "" && provider.hosted !== undefined) return yield* refuse(`${id} has no API key.`)
  if (/[^ -~]/.test(key)) return yield* refuse(`The API key for ${id} isn't one line of ASCII.`)
  return Redacted.make(key)
})
