import type { Model } from "@effect-swarm/core"
import { formatCount } from "@effect-swarm/core/internal"
import { type Dialect, type Name, reads } from "./Dialects.ts"
import { providerNamed } from "./Providers.ts"

/** What is known of one model. */
export interface Facts {
  readonly name: Name
  readonly dialect: Dialect
  readonly price: Model.Price | undefined
  readonly window: number | undefined
  readonly isDeprecated: boolean
}

type CostClass = Model.Manifest["costClass"]

/** The bounds are the same for every provider, so that the models of a mixed pool compare. */
const classOf = ({ input, output }: Model.Price): CostClass =>
  input + output < 8 ? "cheap" : input + output <= 20 ? "moderate" : "expensive"

/** For a model without a price, such as one that is newer than the price data. */
const guessedClass = ({ model, provider }: Name): CostClass => {
  const known = providerNamed(provider)
  if (known === undefined) return "moderate"
  if (known.hosted === undefined || /\b(haiku|mini|nano|lite|free)\b/.test(model)) return "cheap"
  return /\b(opus|fable|pro)\b/.test(model) ? "expensive" : "moderate"
}

const dollars = (usd: number) => `$${Number(usd.toPrecision(3))}`

const costOf = ({ input, output }: Model.Price) =>
  `costs ${dollars(input)} for a million tokens in, and ${dollars(output)} for a million out`

const smallWindow = 100_000

const present = (...phrases: ReadonlyArray<string | false | undefined>) => phrases.flatMap((phrase) => phrase || [])

/** What holds for all of the provider's models, and then what follows from this one's facts. */
export const manifestOf = ({ dialect, isDeprecated, name, price, window }: Facts): Model.Manifest => {
  const { cautions = [], strengths = ["general tasks"] } = providerNamed(name.provider) ?? {}
  const costClass = price ? classOf(price) : guessedClass(name)
  const media = ["audio", "video"].filter((type) => dialect.files.some((each) => each.startsWith(`${type}/`)))
  return {
    strengths: present(
      ...strengths,
      costClass === "cheap" && "work in bulk",
      window !== undefined && window >= smallWindow && `inputs of up to ${formatCount(window)} tokens`,
      media.length > 0 && media.join(" and ")
    ),
    cautions: present(
      ...cautions,
      price ? price.input + price.output > 0 && costOf(price) : "its price is unknown",
      window === undefined
        ? "its window is unknown, and may be small"
        : window < smallWindow && `a small window, of ${formatCount(window)} tokens`,
      !reads(dialect, "image/png") && !reads(dialect, "image/jpeg") && "takes no images",
      media.length === 0 && "takes no audio or video",
      isDeprecated && "its provider has deprecated it"
    ),
    costClass
  }
}
