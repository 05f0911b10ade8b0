import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { CheckpointPolicy } from "../definition/CheckpointPolicy.ts"
import { format } from "../domain/Event.ts"
import type { Facet } from "../domain/Facet.ts"
import { keyOf, newUid, type RunKey } from "../domain/Run.ts"
import { FormatTooNew, InvalidInput, type ReadError, type RunExists } from "../domain/RunErrors.ts"
import * as Machine from "../machine/Machine.ts"
import type { RunHead, StoredEvent } from "../ports/SwarmStore.ts"
import { checkpointerOf } from "../scheduler/Checkpoints.ts"
import { Owner } from "../scheduler/Owner.ts"
import { storedUpTo } from "../services/Bodies.ts"
import * as Heads from "../services/Heads.ts"
import type { Journal } from "../services/Journal.ts"
import { hash } from "../text/Hash.ts"
import { parseEvent } from "../values/Formats.ts"
import * as Copies from "./Copies.ts"
import type { ListError } from "./RunsTypes.ts"
import type { Services } from "./Services.ts"

const kind = "effect-swarm run"

const Header = Schema.Struct({
  export: Schema.Literal(kind),
  format: Schema.Int,
  scope: Schema.String,
  runId: Schema.String,
  /** A fork's is in none of its first events, which may have to be stored before the rest is read. */
  createdAt: Schema.optional(Schema.NonNegativeInt),
  events: Schema.Int.pipe(Schema.positive()),
  check: Schema.String
})

const Line = Schema.Struct({
  sequence: Schema.Int,
  event: Schema.Object,
  body: Schema.optional(Schema.Unknown),
  check: Schema.String
})

const decodeHeader = Schema.decodeUnknownOption(Schema.parseJson(Header))
const decodeLine = Schema.decodeUnknownOption(Schema.parseJson(Line))

const headerCheck = (
  { createdAt, runId, scope }: RunKey & { readonly createdAt?: number | undefined },
  events: number
) => hash(JSON.stringify([scope, runId, events, createdAt].filter(Predicate.isNotUndefined)))

/** Each line's check covers the one before, so a line that was changed, lost or moved is found where it is. */
const lineCheck = (previous: string, { body = "", data }: StoredEvent) => hash(`${previous}\n${data}\n${body}`)

/** The run up to its head, as JSON Lines without their line ends: a header, then one line for each event. */
export const exportRun = (head: RunHead): Stream.Stream<string, ReadError, Journal> => {
  const first = headerCheck(head, head.sequence)
  const { createdAt, sequence: events } = head
  const header = JSON.stringify({ export: kind, format, ...keyOf(head), createdAt, events, check: first })
  const all = storedUpTo(head, ({ sequence, ...event }, body) => ({ sequence, data: JSON.stringify(event), body }))
  const lines = Stream.mapAccum(all, first, (previous, stored) => {
    const { body, data, sequence } = stored
    const check = lineCheck(previous, stored)
    return [
      check,
      `{"sequence":${sequence},"event":${data},${body === undefined ? "" : `"body":${body},`}"check":"${check}"}`
    ]
  })
  return Stream.concat(Stream.succeed(header), lines)
}

/** What is wrong with a line, or an error that says it all. */
type Fault = string | FormatTooNew | InvalidInput

interface Progress {
  readonly apply: ReturnType<typeof Copies.applierOf>
  readonly header: typeof Header.Type
  readonly state: Machine.State
  check: string
}

const begin = (text: string, facets: ReadonlyArray<Facet>): Either.Either<Progress, Fault> => {
  const header = Option.getOrUndefined(decodeHeader(text))
  if (!header) return Either.left("it is not the header of an exported run")
  if (header.format > format)
    return Either.left(new FormatTooNew({ subject: "The export", found: header.format, supported: format }))
  if (header.check !== headerCheck(header, header.events)) return Either.left("it does not match its check")
  const state = Machine.initial(header.runId, facets)
  return Either.right({ header, state, apply: Copies.applierOf(state), check: header.check })
}

const append = (progress: Progress, text: string): Either.Either<StoredEvent, Fault> => {
  const { header, state } = progress
  if (state.sequence === header.events)
    return Either.left(`it comes after the last of the run's ${header.events} events`)
  const line = Option.getOrUndefined(decodeLine(text))
  if (!line) return Either.left("it is cut short, or is not an exported event")
  if (line.sequence !== state.sequence + 1)
    return Either.left(`it holds event ${line.sequence} where event ${state.sequence + 1} belongs`)
  const stored = { data: JSON.stringify(line.event), body: "body" in line ? JSON.stringify(line.body) : undefined }
  progress.check = lineCheck(progress.check, stored)
  if (line.check !== progress.check) return Either.left("it does not match its check")
  return Either.flatMap(parseEvent(stored.data, line.sequence, state.facets.known), (event) => {
    const refusal = progress.apply(event)
    return refusal ? Either.left(refusal) : Either.right(stored)
  })
}

/** Stores an export as a run that nobody drives. None of it is kept unless all of it passes its checks. */
export const importRun = Effect.fnUntraced(function* <E, R>(
  lines: Stream.Stream<string, E, R>
): Effect.fn.Return<RunKey, E | ListError | RunExists, R | Services> {
  if (!Predicate.hasProperty(lines, Stream.StreamTypeId))
    return yield* new InvalidInput({ message: "import takes a Stream of lines. Make one with Stream.fromIterable." })
  const refusal = (line: number, fault: Fault) =>
    typeof fault === "string"
      ? new InvalidInput({ message: `Nothing was imported, because of line ${line}: ${fault}. Export the run again.` })
      : fault
  const { facets } = yield* Owner
  let number = 0
  let progress: Progress | undefined
  const read = (text: unknown): Either.Either<Array<StoredEvent>, Fault> => {
    number++
    if (typeof text !== "string") return Either.left("it is not a string")
    if (text.trim() === "") return Either.right([])
    if (progress) return Either.map(append(progress, text), (event) => [event])
    return Either.map(begin(text, facets), (begun) => {
      progress = begun
      return []
    })
  }
  const checkEnd = Effect.suspend((): Effect.Effect<void, InvalidInput | FormatTooNew> => {
    if (!progress) return refusal(number + 1, "the export is empty")
    const { header, state } = progress
    if (state.sequence < header.events)
      return refusal(number + 1, `the export ends there, after ${state.sequence} of its ${header.events} events`)
    return Effect.void
  })
  const events = Stream.mapConcatEffect(lines, (text) => Either.mapLeft(read(text), (fault) => refusal(number, fault)))
  const uid = newUid()
  const describe = () => {
    const { header, state } = Option.getOrThrow(Option.fromNullable(progress))
    const origin = Heads.originOf({ ...keyOf(header), uid }, state)
    const { updatedAt } = state.control
    // Its tickets are those of the run that was exported, so its first driver gets it others.
    const head = Heads.updateOf(state, state.tasks.tickets.size > 0 ? updatedAt : Heads.wakeAtOf(state, updatedAt))
    return { origin: { ...origin, createdAt: header.createdAt ?? origin.createdAt }, head }
  }
  const run = yield* Copies.store(Stream.concat(events, Stream.execute(checkEnd)), describe)
  // A run that has finished would never get a driver to take one.
  const checkpoint = progress && checkpointerOf(run, progress.state, yield* Effect.clock, yield* CheckpointPolicy)
  yield* checkpoint?.(yield* Clock.currentTimeMillis, true) ?? Effect.void
  return keyOf(run)
})
