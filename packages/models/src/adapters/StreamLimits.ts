import type { LanguageModelV3StreamPart } from "@ai-sdk/provider"
import type { Model } from "@effect-swarm/core"
import { formatCount } from "@effect-swarm/core/internal"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { Fault } from "../Faults.ts"
import { limits, TooLarge } from "../Limits.ts"
import type { CommonOptions } from "../Options.ts"

/** A whole reply is silent until all of it is written, so by default it also gets the time for that, at a slow pace. */
export const silenceOf = (options: CommonOptions, { maxOutputTokens, onText }: Model.Request) => {
  const writing = onText === undefined ? Math.ceil(maxOutputTokens / 600) : 0
  const duration = Duration.decode(options.silenceTimeout ?? Duration.minutes(5 + writing))
  const onTimeout = () =>
    Fault.Lost({ detail: `it was silent for ${Duration.format(duration)}, which is its silenceTimeout` })
  return { duration, onTimeout }
}

/** The bytes of output that a part adds. */
const sizeOf = (part: LanguageModelV3StreamPart): number => {
  if (part.type === "raw") return 0
  if (part.type === "file") return Buffer.byteLength(part.data, "base64")
  return Buffer.byteLength("delta" in part ? part.delta : JSON.stringify(part))
}

/** Holds one stream to its limits. */
export interface StreamLimits {
  /** Notes that the response has begun, which ends a silence. */
  readonly begin: () => void
  /** Takes each part, and gives the limit that the stream has passed with it, if any. */
  readonly count: (part: LanguageModelV3StreamPart) => Fault | undefined
  /** Fails once no part has come for `silenceTimeout`. A timeout for each part would cost more than reading it. */
  readonly silence: Effect.Effect<never, Fault>
}

export const streamLimitsOf = (request: Model.Request, options: CommonOptions): Effect.Effect<StreamLimits> =>
  Effect.map(Effect.clock, (clock) => {
    const { duration, onTimeout } = silenceOf(options, request)
    const { maxOutputTokens } = request
    const patience = Duration.times(duration, limits.silences)
    const longestPause = Duration.toMillis(patience)
    const mostParts = limits.streamParts(maxOutputTokens)
    const mostWritten = limits.writtenBytes(maxOutputTokens)
    let [parts, bytes, written] = [0, 0, 0]
    let lastPart = clock.unsafeCurrentTimeMillis()
    let lastOutput = lastPart

    const excess = () => {
      if (parts > mostParts)
        return `it has at least ${formatCount(parts)} parts, and the limit is ${formatCount(mostParts)}`
      if (written > mostWritten) return `its text has ${new TooLarge(written, mostWritten).message}`
      if (bytes > limits.outputBytes) return `its output has ${new TooLarge(bytes, limits.outputBytes).message}`
      return lastPart - lastOutput > longestPause
        ? `it sent only pings for ${Duration.format(patience)}, which is ${limits.silences} times its silenceTimeout`
        : undefined
    }

    const silence: StreamLimits["silence"] = Effect.suspend(() => {
      const left = lastPart + Duration.toMillis(duration) - clock.unsafeCurrentTimeMillis()
      return left > 0 ? Effect.zipRight(Effect.sleep(left), silence) : Effect.fail(onTimeout())
    })

    return {
      silence,
      begin: () => void (lastPart = lastOutput = clock.unsafeCurrentTimeMillis()),
      count: (part) => {
        const size = sizeOf(part)
        parts++
        bytes += size
        if ("delta" in part) written += size
        lastPart = clock.unsafeCurrentTimeMillis()
        if (size > 0) lastOutput = lastPart
        const detail = excess()
        return detail === undefined ? undefined : Fault.Endless({ detail })
      }
    }
  })
