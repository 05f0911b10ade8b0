import type { Prompt } from "../domain/Message.ts"

export const ContentId: unique symbol = Symbol.for("@effect-swarm/core/Content")

/** A tool's result that the model gets as it is: text with images and files. */
export interface Content {
  readonly [ContentId]: true
  readonly parts: Prompt
}
