import type { Effect } from "effect/Effect"
import type { Schema } from "effect/Schema"
import type { Scope } from "effect/Scope"
import type { Model } from "../ports/Model.ts"

type Field<B, Name extends PropertyKey> = Name extends keyof B ? NonNullable<B[Name]> : never

type Returned<F> = F extends (...args: never) => infer H ? H : never

type IsAny<A> = 0 extends 1 & A ? true : false

type Resolved<H> = H extends Effect<infer A, any, any> ? A : Awaited<H>

type ServicesIn<H> =
  IsAny<H> extends true
    ? never
    : H extends Effect<any, any, infer R>
      ? IsAny<R> extends true
        ? never
        : Exclude<R, Scope>
      : never

type ServicesOf<B, Name extends PropertyKey> = Name extends unknown ? ServicesIn<Returned<Field<B, Name>>> : never

type TypeOf<S, Otherwise> = [S] extends [never] ? Otherwise : S extends Schema<infer A, any> ? A : Otherwise

/** The type of a binding's `input`. */
export type InputOf<B> = TypeOf<Field<B, "input">, unknown>

/** The type of a binding's output: its Schema's, or else what a reducer returns, or an agent's text. */
export type OutputOf<B> = TypeOf<
  Field<B, "output">,
  "execute" extends keyof B ? Resolved<Returned<B["execute"]>> : string
>

type ToolServices<T> = { [Name in keyof T]: ServicesOf<T[Name], "execute" | "needsApproval"> }[keyof T]

type AgentServices<B> =
  | ([Field<B, "tools">] extends [never] ? never : ToolServices<Field<B, "tools">>)
  | ([Field<B, "model">] extends [never] ? Model : never)

/** The services that a binding's handlers require, and `Model` for an agent that has none of its own. */
export type RequirementsOf<B> = B extends unknown
  ? | ServicesOf<B, "execute" | "onFailure" | "verify" | "spawn" | "window">
    | ("execute" extends keyof B ? never : AgentServices<B>)
  : never

type ContextIn<F> = F extends (first: never, context: infer C) => unknown
  ? C extends { readonly context: infer Context }
    ? Context
    : unknown
  : unknown

type Misfit<F, Context> = [F] extends [never] ? never : [Context] extends [ContextIn<F>] ? never : ContextIn<F>

type ToolMisfits<T, Context> = { [Name in keyof T]: Misfit<Field<T[Name], "execute">, Context> }[keyof T]

type Misfits<B, Context> = B extends unknown
  ? | Misfit<Field<B, "execute">, Context>
    | ([Field<B, "tools">] extends [never] ? never : ToolMisfits<Field<B, "tools">, Context>)
  : never

/** Nothing if the run's context gives every tool and reducer what it expects, and otherwise a field that is missing. */
export type ContextCheck<B, Context> = [Misfits<B, Context>] extends [never]
  ? unknown
  : { readonly "the context Schema must give": Misfits<B, Context> }
