// What later requests need to know of a reply is kept in its parts' metadata, so it is stored with them.
import type { Model } from "@effect-swarm/core"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { dig } from "../Faults.ts"

const key = "effectSwarm"

const Stamp = Schema.partial(
  Schema.Struct({
    /** The family that wrote it, or else the model. */
    author: Schema.String,
    /** The provider's id for a tool call. */
    id: Schema.String,
    /** A digest of the request, to which reasoning may be bound. */
    prefix: Schema.String,
    /** The prompt's tokens as the server counted them, its estimate, and a digest of what went into both. */
    prompt: Schema.Struct({ tokens: Schema.Number, estimate: Schema.Number, digest: Schema.String })
  })
)
export type Stamp = typeof Stamp.Type

const isStamp = Schema.is(Stamp)

export const stampOf = (part: Model.AssistantPart): Stamp => {
  const stamp = dig(part, "metadata", key)
  return stamp !== undefined && isStamp(stamp) ? stamp : {}
}

export const stampIn = <Field extends keyof Stamp>({ content }: Model.AssistantMessage, field: Field): Stamp[Field] =>
  content.map((part) => stampOf(part)[field]).find((value) => value !== undefined)

export const stamped = (part: Model.AssistantPart, stamp: Stamp): Model.AssistantPart =>
  part.type === "provider"
    ? part
    : { ...part, metadata: { ...Object(part.metadata), [key]: { ...stampOf(part), ...stamp } } }

/** The provider's own metadata, if there is any. */
export const unstamped = (metadata: unknown): unknown => {
  if (!Predicate.isRecord(metadata)) return metadata
  const { [key]: _, ...own } = metadata
  return Object.keys(own).length > 0 ? own : undefined
}
