import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Claims, NewNote, Note } from "../domain/Board.ts"
import type { EventOf } from "../domain/Event.ts"
import { hash } from "../text/Hash.ts"
import { Limits } from "../domain/Limits.ts"
import * as Memory from "./Memory.ts"
import { InvalidInput } from "../domain/RunErrors.ts"
import * as Value from "./Value.ts"
import type { NoteInput } from "../definition/TaskOptions.ts"
import type { Port } from "../runtime/AttemptPort.ts"
import { checker, Count } from "../definition/Rules.ts"

const { optional } = Schema

export const Name = Schema.String.pipe(Schema.maxLength(Limits.idLength))

const checkNote = checker(
  Schema.Struct({
    channel: optional(Name),
    text: Schema.NonEmptyString,
    data: optional(Schema.Unknown),
    kind: optional(Name),
    tags: optional(Schema.Array(Name)),
    refs: optional(Schema.Array(Schema.Int))
  })
)

/** Throws `InvalidInput` or `InvalidValue`. */
export const newNote = (given: NoteInput, ownChannel: string): NewNote => {
  const { channel = ownChannel, data, kind, refs, tags, text } = checkNote(given, "The note")
  Value.encode([text, data ?? null, kind ?? "", tags ?? [], refs ?? []], "The note", Limits.noteBytes)
  return {
    channel,
    kind,
    tags,
    refs,
    hash: hash(JSON.stringify(text)),
    body: Value.encodeWhole({ text, data }, "The note")
  }
}

export const noteOf = (event: EventOf<"channel.posted">, body = "{}"): Note => {
  const { author, channel, duplicateOf, kind, refs = [], sequence, tags = [], taskId, timestamp } = event
  return {
    id: sequence,
    channel,
    author,
    ...(taskId !== undefined && { taskId }),
    ...Value.decode<Pick<Note, "text" | "data">>(body),
    ...(kind !== undefined && { kind }),
    tags: [...tags],
    refs: [...refs],
    ...(duplicateOf !== undefined && { duplicateOf }),
    timestamp
  }
}

const PageRequest = Schema.Struct({
  channel: Name,
  afterSequence: Schema.optionalWith(Schema.NonNegativeInt, { default: () => 0 }),
  limit: optional(Count)
})

const checkPageRequest = checker(PageRequest)

/** Throws `InvalidInput`. */
export const pageRequest = (channel: string, afterSequence?: number, limit?: number): typeof PageRequest.Type =>
  checkPageRequest({ channel, afterSequence, limit }, "readChannel")

/** Fills in notes from their bodies, unless they are more than this process can hold. */
export const notesOf = <E>(
  events: ReadonlyArray<EventOf<"channel.posted">>,
  read: (sequences: ReadonlyArray<number>) => Effect.Effect<ReadonlyArray<string>, E>
): Effect.Effect<Array<Note>, E | InvalidInput> => {
  const excess = Memory.excess("read", Memory.lengthOf(events))
  if (excess)
    return new Memory.ReadTooLarge({
      message: `The notes hold ${excess}. Read them in pages: readChannel(…, afterSequence, limit).`
    })
  return Effect.map(read(events.map(({ sequence }) => sequence)), (bodies) =>
    events.map((event, index) => noteOf(event, bodies[index]))
  )
}

type Request = typeof PageRequest.Type & { readonly latest?: boolean }

const find = (port: Port, request: Request) =>
  Effect.flatMap(port.ask({ _tag: "ReadNotes", ...request }), (reply) =>
    reply._tag === "Notes" ? Effect.succeed(reply) : Effect.dieMessage(`A read got the reply ${reply._tag}`)
  )

export const readChannel = (port: Port, request: Request): Effect.Effect<Array<Note>, InvalidInput> =>
  Effect.flatMap(find(port, request), ({ notes }) => notesOf(notes, port.bodies))

/** A page that is small enough for a model. */
export const readNotes = Effect.fnUntraced(function* (
  port: Port,
  request: Request & { readonly limit: number }
): Effect.fn.Return<{ notes: Array<Note>; more: number }> {
  const { more, notes } = yield* find(port, request)
  return { notes: yield* Effect.orDie(notesOf(notes, port.bodies)), more }
})

export const readClaims = (port: Port, channel: string): Effect.Effect<Claims> =>
  Effect.flatMap(port.ask({ _tag: "ReadClaims", channel }), (reply) =>
    reply._tag === "Claims" ? Effect.succeed(reply.claims) : Effect.dieMessage(`A read got the reply ${reply._tag}`)
  )

/** A page as a model gets it: as many notes as fit `room` characters but at least one, and where to go on from. */
export const forModel = (
  page: { readonly notes: ReadonlyArray<Note>; readonly more: number },
  after: number,
  room: number
) => {
  const notes: Array<object> = []
  let last = after
  for (const { author, data, duplicateOf, id, kind, refs, tags, text } of page.notes) {
    const note = {
      id,
      author,
      kind,
      text,
      data,
      tags: tags.length > 0 ? tags : undefined,
      refs: refs.length > 0 ? refs : undefined,
      duplicateOf
    }
    room -= Value.encodeWhole(note, "note").length
    if (room < 0 && notes.length > 0) break
    notes.push(note)
    last = id
  }
  return { notes, last, more: page.more + page.notes.length - notes.length }
}
