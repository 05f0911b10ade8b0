import {
  ContextOverflow,
  type Model,
  ModelRefusal,
  ModelRejected,
  ModelReplyLost,
  ModelUnauthorized,
  ModelUnavailable
} from "@effect-swarm/core"
import { EndlessReply } from "@effect-swarm/core/internal"
import * as Data from "effect/Data"
import * as Predicate from "effect/Predicate"
import { scrub } from "./Secrets.ts"

interface Said {
  /** The provider's or the library's words, which may hold a key. */
  readonly detail: string
  /** Keys that the adapter found beside the failure. */
  readonly secrets?: ReadonlyArray<string>
}

type Bill = Pick<Model.Reply, "usage" | "usd">

/** What an adapter saw go wrong. It never leaves the package: `toModelError` makes the error that does. */
export type Fault = Data.TaggedEnum<{
  Status: Said & {
    readonly status: number
    readonly body?: string | undefined
    readonly headers?: Readonly<Record<string, string>> | undefined
  }
  Unreachable: Said
  Unsendable: Said
  Lost: Said & { readonly bill?: Bill }
  /** A 200 that holds no reply at all, as from a server that answers every path. */
  Unreadable: Said
  Endless: Said
  Refused: Said & { readonly bill: Bill }
}>
export const Fault = Data.taggedEnum<Fault>()

/** Reads a nested property of a value of unknown shape. */
export const dig = (value: unknown, ...path: ReadonlyArray<string>): unknown => {
  let inner = value
  for (const key of path) {
    if (!Predicate.isObject(inner)) return undefined
    inner = (inner as Record<string, unknown>)[key]
  }
  return inner
}

export const messageOf = (error: unknown): string => {
  const message = [error, dig(error, "message"), dig(error, "error", "message")].find(Predicate.isString)
  return message ?? "no reason was given"
}

const causesOf = (error: unknown, depth = 8): ReadonlyArray<unknown> =>
  error === undefined || depth === 0 ? [] : [error, ...causesOf(dig(error, "cause"), depth - 1)]

/** A failure with no HTTP status. It cost nothing only if the connection was never made. */
export const transportFault = (error: unknown): Fault => {
  const causes = causesOf(error)
  const code = causes.map((cause) => dig(cause, "code")).find(Predicate.isString) ?? ""
  const detail = messageOf(causes.at(-1)) || code
  if (code.startsWith("ERR_SSL_WRONG_VERSION")) {
    return Fault.Unsendable({ detail: "the server speaks no TLS, so its address must start with http://" })
  }
  if (code.includes("CERT")) return Fault.Unsendable({ detail })
  const unsent = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT)$/.test(code)
  return unsent || causes.some((cause) => dig(cause, "syscall") === "connect")
    ? Fault.Unreachable({ detail })
    : Fault.Lost({ detail })
}

// Providers give these no status of their own, and most give them no code either.
const overflow =
  /context[_ ](length|window|size|limit)|(prompt|input) is too long|maximum prompt length|input token count.{0,40}exceeds/i
const badKey = /API_KEY_INVALID|API key (not valid|expired)/i
const noCredit =
  /insufficient_quota|credit balance is too low|specified (workspace )?API usage limits|key limit exceeded/i
/** Local servers answer 500 to a file or a Schema that they can't read. */
const unread = /(image|audio) input|multimodal|invalid JSON schema/i
const crowded = /Context size has been exceeded/
const flagged = /content_policy_violation|content_filter|\bflagged\b/i

/** An error inside a 200 response counts as the status that it names. Without one, the model may have run and been billed. */
export const inBandFault = (error: unknown): Fault => {
  const detail = messageOf(error)
  const status = [dig(error, "statusCode"), dig(error, "code")].find(Predicate.isNumber) ?? 0
  if (status >= 400 && status < 600) return Fault.Status({ status, detail })
  return overflow.test(detail) ? Fault.Status({ status: 400, detail }) : Fault.Lost({ detail })
}

const retryAfterOf = ({ headers = {}, body = "" }: Data.TaggedEnum.Value<Fault, "Status">, now: number) => {
  const header = headers["retry-after"] || undefined
  return [
    Number(headers["retry-after-ms"] || undefined),
    Number(header) * 1000,
    Math.max(0, Date.parse(header ?? "") - now),
    // Gemini puts the delay in the body, as a RetryInfo.
    Number(/"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1]) * 1000
  ].find((millis) => Number.isFinite(millis) && millis >= 0)
}

/** The calls in flight together had no room in the server's window. */
export class CrowdedServer extends ModelUnavailable {}

/** A message that ends in a remedy. One of no kind reads the same everywhere, so nobody words it anew. */
export const advise = (problem: string, text: string, facts?: { kind: string; value?: string | undefined }) => ({
  message: `${problem} ${text}`,
  remedies: [{ ...facts, text }]
})

/** What an error needs to know of the call that failed. */
export interface Caller {
  readonly id: string
  readonly secrets: ReadonlyArray<string>
  /** What may be wrong with the address, if something is. */
  readonly addressAdvice?: string | undefined
}

export const toModelError = (fault: Fault, { addressAdvice, id, secrets }: Caller, now: number): Model.ModelError => {
  const detail = scrub(fault.detail, [...secrets, ...(fault.secrets ?? [])])
  const say = (what: string, remedy: string, kind?: string) =>
    advise(`${id} ${what} (${detail}).`, remedy, kind ? { kind } : undefined)
  const reword = "Reword the task, or use another model."
  const billed = "The call may have been billed. Try again."
  const mend = "Check the model's name, its options and the request."
  if (crowded.test(fault.detail))
    return new CrowdedServer(
      say("had no room for all its calls at once", "Give the server a larger window, or fewer slots.")
    )
  switch (fault._tag) {
    case "Unreachable":
      return new ModelUnavailable(say("can't be reached", "Check its address, and that the server is running."))
    case "Unsendable":
      return new ModelRejected(say("can't be sent this request", mend))
    case "Lost":
      return new ModelReplyLost({ ...say("gave no whole reply", billed), ...fault.bill })
    case "Unreadable":
      return new ModelReplyLost(
        say(
          "gave no whole reply",
          addressAdvice ?? "Check that the address is the API's, and that no proxy answers in its place."
        )
      )
    case "Endless":
      return new EndlessReply(
        say(
          "gave a reply that did not end",
          "The call may have been billed. Check that the server keeps to maxOutputTokens."
        )
      )
    case "Refused":
      return new ModelRefusal({ ...say("declined to answer", reword), ...fault.bill })
    case "Status": {
      const { status } = fault
      const answered = `answered ${status}`
      const text = `${fault.detail} ${fault.body ?? ""}`
      const retryAfter = retryAfterOf(fault, now)
      if (status === 401 || badKey.test(text)) return new ModelUnauthorized(say(answered, "Check the API key."))
      if (noCredit.test(text) || (status === 402 && retryAfter === undefined)) {
        return new ModelRejected({ ...say(answered, "Add credit to the account."), outOfCredit: true })
      }
      if (status === 413 || (status !== 429 && overflow.test(text))) {
        return new ContextOverflow(say(answered, "Shorten the input, or use a model with a larger window."))
      }
      if ([402, 408, 409, 429].includes(status) || (status >= 500 && !unread.test(text))) {
        return new ModelUnavailable({ ...say(answered, "Try again later."), retryAfter })
      }
      if (flagged.test(text)) return new ModelRefusal(say(answered, reword))
      if (status === 403) return new ModelUnauthorized(say(answered, "Check that the API key may use this model."))
      if (status === 404 || status === 405) {
        const remedy = addressAdvice
          ? `${addressAdvice} Otherwise check the model's name.`
          : "Check the model's name, and the address."
        return new ModelRejected(say(answered, remedy))
      }
      return new ModelRejected(
        status < 400
          ? say(answered, "Redirects aren't followed: give the final baseURL.", "final-address")
          : say(answered, mend)
      )
    }
  }
}
