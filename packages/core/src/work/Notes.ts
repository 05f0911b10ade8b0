import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Claims, NewNote, Note } from "../domain/Board.ts"
import type { EventOf } from "../domain/Event.ts"
import { hash } from "../domain/Hash.ts"
import { Limits } from "../domain/Limits.ts"
import * as Value from "../domain/Value.ts"
import type { NoteInput } from "./Options.ts"
import type { Port } from "./Port.ts"
import { checker, Count } from "./Settings.ts"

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
  limit: Schema.optionalWith(Count.pipe(Schema.lessThanOrEqualTo(1000)), { default: () => 100 })
})

const checkPageRequest = checker(PageRequest)

/** Throws `InvalidInput`. */
export const pageRequest = (channel: string, afterSequence?: number, limit?: number): typeof PageRequest.Type =>
  checkPageRequest({ channel, afterSequence, limit }, "readChannel")

export const readNotes = Effect.fnUntraced(function* (
  port: Port,
  request: typeof PageRequest.Type & { readonly latest?: boolean }
): Effect.fn.Return<{ notes: Array<Note>; more: number }> {
  const reply = yield* port.ask({ _tag: "ReadNotes", ...request })
  if (reply._tag !== "Notes") return yield* Effect.dieMessage(`A read got the reply ${reply._tag}`)
  const bodies = yield* port.bodies(reply.notes.map(({ sequence }) => sequence))
  return { notes: reply.notes.map((event, index) => noteOf(event, bodies[index])), more: reply.more }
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
