// The schemas that users may give: Effect's, and any Standard Schema.
import type { Schema } from "effect/Schema"

export interface StandardIssue {
  readonly message: string
  readonly path?: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> | undefined
}

export type StandardResult<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | { readonly issues: ReadonlyArray<StandardIssue> }

/** A schema of Zod, Valibot, ArkType or any other library that follows Standard Schema. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly validate: (value: unknown) => StandardResult<Output> | Promise<StandardResult<Output>>
    readonly types?: { readonly input: Input; readonly output: Output } | undefined
  }
}

/** One that also offers JSON Schema, which is how a model is told of it. */
export interface StandardJsonSchema<Input = unknown, Output = Input> {
  readonly "~standard": StandardSchema<Input, Output>["~standard"] & {
    readonly jsonSchema: { readonly input: (options: { readonly target: "draft-07" }) => Record<string, unknown> }
  }
}

export type SchemaOf<A> = Schema<A, any> | StandardSchema<A>

export type AnySchema = SchemaOf<any>

/** A schema that a model is shown. */
export type ModelSchema<A = any> = Schema<A, any> | StandardJsonSchema<any, A>

interface EffectSchema<A> {
  readonly Type: A
  readonly ast: unknown
}

/** What readers get. */
export type Read<S, Otherwise = unknown> =
  S extends EffectSchema<infer A> ? A : S extends StandardSchema<any, infer Output> ? Output : Otherwise

/** What code gives: an Effect Schema encodes what its readers get, and a Standard Schema takes its input. */
export type Written<S, Otherwise = unknown> =
  S extends EffectSchema<infer A> ? A : S extends StandardSchema<infer Input, any> ? Input : Otherwise
