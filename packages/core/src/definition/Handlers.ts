// How a handler's type is inferred, so that it may refer to its own binding or definition.
//
// TypeScript computes a handler's return type in the middle of inferring the call that holds it. If that needs the very
// constant which is being defined, it infers the call a second time, and reports TS7022 should that inference need the
// return type too. So a binding keeps each handler's whole type, and what it returns is looked at only when it is used.
// That leaves checking the return type, which the second inference must skip. It does so for a target of `any`.
//
// `Again`, a type parameter of each such call, tells the two apart. The first inference gives a handler the `this` of
// `Marker`, which settles `Again` as unknown. The second finds the handler with that `this`, and infers `true` from it.
// typetest/circular.ts holds this to both of the supported compilers.
import type { Handled } from "./BindingOptions.ts"
import type { Spawns } from "./Bindings.ts"
import type { IfKnown, Infers, Resolved, Returned, SoFar } from "./Infer.ts"
import type { RequestsFor } from "./TaskTypes.ts"

/** Part of the `this` of a handler whose parameters were inferred. It asks nothing of a caller. */
export interface Inferred<Again = true> {
  readonly "~inferred": Again
}

export type This<Again> = [Again] extends [never] ? never : Inferred | {} | void

/** The types that an annotation on a handler's second parameter may give. */
export interface Annotation<Context, In = never, ToolsContext = never> {
  readonly context: Context
  readonly input?: In
  readonly toolsContext?: ToolsContext
}

type Marker<Again, Annotated> = (
  this: This<Again>,
  first: never,
  context: Again | 0 extends never ? Annotated : never
) => unknown

/** Gives these fields a `Marker` while the call is inferred. Afterwards it has no fields. */
export type Marks<Again, Field extends string, Annotated = never> = {
  readonly [_ in Again | 0 extends never ? Field : never]: Marker<Again, Annotated>
}

/** What a handler must return, unless this is a second inference. */
export type Returns<Out, Again> = [Again] extends [true] ? any : Handled<Out, any>

export type Marked<Again> = Infers<Again, (this: Inferred<Again> | {} | void, ...args: never) => any>

/** A handler that gives an `Out`. It is hidden from inference, which would compute its return type. */
export type Handler<First, Context, Out, Again> = NoInfer<(first: First, context: Context) => Returns<Out, Again>> &
  Marked<Again>

/** Infers a handler's whole type, and its annotation. */
export type Keep<F, Annotated> = Infers<F, F & ((first: never, context: Annotated) => any)>

/**
 * A handler of one parameter among a pattern's options, whose whole type is inferred as `F`. Inference would compare
 * its return type with that of a signature that had the same parameters, hence `none`.
 */
export type PatternHandler<Field extends string, First, Out, F, Again> = Marks<Again, Field> & {
  readonly [_ in Field]?:
    | (NoInfer<(first: First, ...none: Array<never>) => Returns<Out, Again>> & Marked<Again> & Infers<F, F>)
    | undefined
}

/** A handler as its binding keeps it. */
export type Kept<F> = F extends (...args: infer Args) => any ? (...args: Args) => Returned<F> : never

type Widened<A> = A extends string | number | boolean
  ? A extends string
    ? string
    : A extends number
      ? number
      : boolean
  : A extends ReadonlyArray<infer Item>
    ? ReadonlyArray<Widened<Item>>
    : A extends Readonly<Record<string, unknown>>
      ? { readonly [Field in keyof A]: Widened<A[Field]> }
      : A

/** A handler with no parameter to infer is read before its Schema, so its `"done"` is a string by then. */
export type OutFor<F, Out> =
  | Out
  | (F extends (this: infer Self, ...args: never) => any ? (unknown extends Self ? Widened<Out> : never) : never)

/** What a hook of type `F` should have returned, for the spawns that it did return. */
export type SpawnsFor<F, Names, Again> = IfKnown<F, Again, SpawnsOf<F, Names, Again>, Spawns>

type SpawnsOf<F, Names, Again> = [Again] extends [true]
  ? Spawns
  : unknown extends F
    ? Spawns
    : [Resolved<Returned<F>>] extends [Spawns]
      ? RequestsFor<Extract<Resolved<Returned<F>>, object>, Names> | undefined | void
      : Spawns

export type IsMade<Given> = Given extends { readonly "~made": string } ? true : never

type Faulty<Hooks, Names, Again, Hook = keyof Hooks & ("spawn" | "onFailure")> = Hook extends keyof Hooks
  ? true extends ([Again] extends [true] ? true : IsMade<Hooks>)
    ? never
    : [Resolved<Returned<Hooks[Hook]>>] extends [SpawnsFor<Hooks[Hook], Names, Again>]
      ? never
      : Hook
  : never

/** Requires each hook that spawns amiss. TypeScript points into what a hook returns only if it isn't optional. */
export type Pinpoint<Hooks, Names, Again> = NoInfer<
  IfKnown<Hooks[keyof Hooks], Again, { readonly [_ in Faulty<Hooks, Names, Again>]: {} }>
>

/** The run's context is `any` to a hook that cannot know it. */
export type Loose<Context> = unknown extends SoFar<Context> ? any : Context

/** Carries a definition's types to a call of `make` inside it. */
export interface Place<_Context, _Names> {}

/** A binding or a tool that went through `make`, which has checked it. */
export interface Checked<Kind, Context, Names> {
  readonly "~made": Kind
  readonly "~place"?: Place<Context, Names>
}

/**
 * What `make` gives. It is no function, but TypeScript infers a call that seems to give one after the rest of the call
 * around it, and so after the definition's `context` and names.
 */
export interface Made<Kind, Context, Names> extends Checked<Kind, Context, Names> {
  (this: never): never
}
