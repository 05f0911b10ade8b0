// Reads events and signatures of every format. Nothing else knows of the older ones.
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { type AnyEvent, Event, FacetEvent, format } from "../domain/Event.ts"
import type { Facet } from "../domain/Facet.ts"
import { Signature } from "../domain/Policy.ts"
import { keyOf, type RunKey } from "../domain/Run.ts"
import { FormatTooNew, RunDamaged, RunNotFound } from "../domain/RunErrors.ts"
import { quote } from "../text/Format.ts"
import { memoize } from "./Memoize.ts"
import { guardOf } from "./Guard.ts"
import { explain } from "./SchemaErrors.ts"

const typeOf = ({ fields }: (typeof Event.members)[number]): string => fields.type.literals[0]

const guards = new Map(Event.members.map((member) => [typeOf(member), guardOf(member.ast)]))
const decodeEvent = Schema.decodeUnknownEither(Event)
const decodeStamp = Schema.decodeUnknownEither(FacetEvent)
const decoderOf = memoize(({ events }: Facet) => Schema.decodeUnknownEither(events))

type Unchecked = { readonly type: string }

/** An added facet's event is checked in full only by a reader that has the facet. */
const errorIn = (event: Unchecked, facets: ReadonlyArray<Facet>) => {
  if (guards.get(event.type)?.(event)) return undefined
  const facet = facets.find(({ name }) => String(event.type).startsWith(`${name}:`))
  const checked = Either.all(
    String(event.type).includes(":")
      ? [facet ? decoderOf(facet)(event) : Either.void, decodeStamp(event)]
      : [decodeEvent(event)]
  )
  return Either.isLeft(checked) ? checked.left : undefined
}

/** Why an event, as JSON gave it back, cannot be read. */
export const faultIn = (event: Unchecked, facets: ReadonlyArray<Facet>): string | undefined => {
  const error = errorIn(event, facets)
  return error && explain(error)
}

const tooNew = (subject: string, found?: number) => new FormatTooNew({ subject, found, supported: format })

/** Format 1 told how to answer for a held task only in its error's message. */
const oldRemedy = /Check (?:each|what it did), then name (?:it|the task) in (?:(retry|restart)Task|retryTool)[\w, ]+\./

/** An event of any format as the newest would have it. */
const lift = (event: AnyEvent): Either.Either<AnyEvent, FormatTooNew> => {
  const { type } = event
  if ((type === "run.started" || type === "run.upgraded") && event.format > format)
    return Either.left(tooNew("The run's event format", event.format))
  if (type === "run.started" && event.format === 1)
    return Either.right({ ...event, forcesAnswers: true, omitsInputs: true })
  if (type !== "task.interrupted" || event.error.remedies) return Either.right(event)
  const [text, kind = "check-calls"] = oldRemedy.exec(event.error.message) ?? []
  return Either.right(text ? { ...event, error: { ...event.error, remedies: [{ kind, text }] } } : event)
}

const hasUnknownType = (error: ParseResult.ParseError) =>
  ParseResult.ArrayFormatter.formatErrorSync(error).some(({ path }) => path.length === 1 && path[0] === "type")

/** The event, or else that a newer release wrote it, or what is wrong with it. */
export const parseEvent = (
  data: string,
  sequence: number,
  facets: ReadonlyArray<Facet> = []
): Either.Either<AnyEvent, FormatTooNew | string> => {
  let event: AnyEvent & { sequence: number }
  try {
    event = JSON.parse(data)
    event.sequence = sequence
  } catch {
    return Either.left("it is no JSON object")
  }
  const error = errorIn(event, facets)
  if (!error) return lift(event)
  const isNewer = typeof event.type === "string" && hasUnknownType(error)
  return Either.left(isNewer ? tooNew(`The run's event ${quote(event.type)}`) : explain(error))
}

const decodeFormat = Schema.decodeUnknownEither(Schema.parseJson(Signature.pick("format")))
const decodeSignature = Schema.decodeUnknownEither(Schema.parseJson(Signature))

const parse = (text: string): Either.Either<Signature, FormatTooNew | string> =>
  Either.flatMap(Either.mapLeft(decodeFormat(text), explain), ({ format: found }): ReturnType<typeof parse> =>
    found > format
      ? Either.left(tooNew("The run's event format", found))
      : Either.mapLeft(decodeSignature(text), explain)
  )

/** A reader asks for the same one at every page. */
let last = { text: "", parsed: parse("") }

type Signed = RunKey & { readonly signature: string }

/** That of a fork or an import until its last commit. It fits no code, so no worker claims the run. */
export const copySignature = JSON.stringify({ format, copying: true })

export const isPartialCopy = ({ signature }: Signed): boolean => signature.endsWith(',"copying":true}')

export const notYetCopied = (key: RunKey): RunNotFound => new RunNotFound({ ...keyOf(key), copying: true })

/** What the signature in a run's head says. */
export const signatureOf = (head: Signed): Either.Either<Signature, FormatTooNew | RunDamaged | RunNotFound> => {
  if (isPartialCopy(head)) return Either.left(notYetCopied(head))
  if (head.signature !== last.text) last = { text: head.signature, parsed: parse(head.signature) }
  return Either.mapLeft(last.parsed, (fault) =>
    typeof fault === "string"
      ? new RunDamaged({ ...keyOf(head), detail: `its signature cannot be read: ${fault}` })
      : fault
  )
}
