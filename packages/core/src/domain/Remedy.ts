import * as Schema from "effect/Schema"

const { Array: List, optional, String: Text, Struct } = Schema

/** Each is a `text` in the message that advises a program. A front end puts its words for `kind` and `value` there. */
export const remedies = optional(List(Struct({ text: Text, kind: optional(Text), value: optional(Text) })))

export const Advised = Struct({ message: Text, remedies })
export type Advised = typeof Advised.Type

export const advise = (problem: string, kind: string, text: string, value?: string) =>
  ({ message: `${problem} ${text}`, remedies: [{ kind, text, ...(value && { value }) }] }) satisfies Advised

const isAdvised = Schema.is(Advised)
export const remediesOf = (error: unknown) => (isAdvised(error) && error.remedies) || []

/** A refusal's fields, as its event and its error hold them. */
export const refusalOf = (reason: string | Advised): Omit<Advised, "message"> & { readonly reason: string } =>
  typeof reason === "string" ? { reason } : { reason: reason.message, remedies: reason.remedies }
