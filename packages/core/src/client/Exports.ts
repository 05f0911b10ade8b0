import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { format } from "../domain/Event.ts"
import { keyOf, newUid, type RunKey } from "../domain/Run.ts"
import { FormatTooNew, InvalidInput, type ReadError, type RunExists, StoreError } from "../domain/RunErrors.ts"
import * as Machine from "../machine/Machine.ts"
import type { Creation, RunHead, StoredEvent } from "../ports/SwarmStore.ts"
import { bodiesOf } from "../services/Bodies.ts"
import * as Events from "../services/Events.ts"
import * as Heads from "../services/Heads.ts"
import { Journal } from "../services/Journal.ts"
import { hash } from "../text/Hash.ts"
import { parseEvent } from "../values/Formats.ts"
import type { ListError } from "./RunsTypes.ts"

const kind = "effect-swarm run"

const Header = Schema.Struct({
  export: Schema.Literal(kind),
  format: Schema.Int,
  scope: Schema.String,
  runId: Schema.String,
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

const headerCheck = ({ runId, scope }: RunKey, events: number) => hash(JSON.stringify([scope, runId, events]))

/** Each line's check covers the one before, so a line that was changed, lost or moved is found where it is. */
const lineCheck = (previous: string, { body = "", data }: StoredEvent) => hash(`${previous}\n${data}\n${body}`)

const pageSize = 64

/** The run up to its head, as JSON Lines without their line ends: a header, then one line for each event. */
export const exportRun = (head: RunHead): Stream.Stream<string, ReadError, Journal> => {
  const first = headerCheck(head, head.sequence)
  const header = JSON.stringify({ export: kind, format, ...keyOf(head), events: head.sequence, check: first })
  const pages = Stream.unfoldEffect({ after: 0, check: first }, ({ after, check }) =>
    Effect.gen(function* () {
      if (after >= head.sequence) return Option.none()
      const events = Events.withinPage(yield* Events.page(head, after, pageSize))
      const bodies = yield* bodiesOf(head, events)
      let last = check
      const lines = events.map(({ sequence, ...event }) => {
        const stored = { data: JSON.stringify(event), body: bodies.get(sequence) }
        last = lineCheck(last, stored)
        return `{"sequence":${sequence},"event":${stored.data},${stored.body === undefined ? "" : `"body":${stored.body},`}"check":"${last}"}`
      })
      return Option.some([lines, { after: after + lines.length, check: last }] as const)
    })
  )
  return Stream.concat(Stream.succeed(header), Stream.flattenIterables(pages))
}

interface Progress {
  readonly header: typeof Header.Type
  readonly state: Machine.State
  readonly events: Array<StoredEvent>
  check: string
}

const begin = (text: string): Either.Either<Progress, string | FormatTooNew> => {
  const header = Option.getOrUndefined(decodeHeader(text))
  if (!header) return Either.left("it is not the header of an exported run")
  if (header.format > format)
    return Either.left(new FormatTooNew({ subject: "The export", found: header.format, supported: format }))
  if (header.check !== headerCheck(header, header.events)) return Either.left("it does not match its check")
  return Either.right({ header, state: Machine.initial(header.runId), events: [], check: header.check })
}

const append = (progress: Progress, text: string): Either.Either<Progress, string | FormatTooNew> => {
  const { events, header, state } = progress
  if (events.length === header.events)
    return Either.left(`it comes after the last of the run's ${header.events} events`)
  const line = Option.getOrUndefined(decodeLine(text))
  if (!line) return Either.left("it is cut short, or is not an exported event")
  if (line.sequence !== events.length + 1)
    return Either.left(`it holds event ${line.sequence} where event ${events.length + 1} belongs`)
  const stored = { data: JSON.stringify(line.event), body: "body" in line ? JSON.stringify(line.body) : undefined }
  progress.check = lineCheck(progress.check, stored)
  if (line.check !== progress.check) return Either.left("it does not match its check")
  return Either.map(parseEvent(stored.data, line.sequence), (event) => {
    Machine.apply(state, event)
    events.push(stored)
    return progress
  })
}

/** Stores a run that nobody drives. No driver stops if the store never answers, so that is an outage like any other. */
export const create = (creation: Omit<Creation, "lease">) =>
  Effect.catchTags(
    Effect.flatMap(Journal, (journal) => journal.append({ ...creation, lease: null })),
    {
      CommitUnknown: ({ detail }) => new StoreError({ message: detail, transient: true }),
      // Only a commit to a run that exists can give these.
      LeaseLost: Effect.die,
      RunNotFound: Effect.die
    }
  )

/** Checks a whole export, and then stores it in one step, as a run that nobody drives. */
export const importRun = Effect.fnUntraced(function* <E, R>(
  lines: Stream.Stream<string, E, R>
): Effect.fn.Return<RunKey, E | ListError | RunExists, R | Journal> {
  if (!Predicate.hasProperty(lines, Stream.StreamTypeId))
    return yield* new InvalidInput({ message: "import takes a Stream of lines. Make one with Stream.fromIterable." })
  let number = 0
  const refusal = (why: string) =>
    new InvalidInput({ message: `Nothing was imported, because of line ${number}: ${why}. Export the run again.` })
  const progress = yield* Stream.runFoldEffect(lines, undefined, (sofar: Progress | undefined, text) => {
    number++
    if (typeof text !== "string") return refusal("it is not a string")
    if (text.trim() === "") return Effect.succeed(sofar)
    return Either.mapLeft(sofar ? append(sofar, text) : begin(text), (fault) =>
      typeof fault === "string" ? refusal(fault) : fault
    )
  })
  number++
  if (!progress) return yield* refusal("the export is empty")
  const { events, header, state } = progress
  if (events.length < header.events)
    return yield* refusal(`the export ends there, after ${events.length} of its ${header.events} events`)
  const head = Heads.updateOf(state, Heads.wakeAtOf(state, state.control.updatedAt))
  yield* create({ origin: Heads.originOf({ ...keyOf(header), uid: newUid() }, state), head, events })
  return keyOf(header)
})
