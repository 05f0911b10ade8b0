// How a handler's type is inferred, so that it may refer to its own binding or definition.
//
// TypeScript computes a handler's return type in the middle of inferring the call that holds it. If that needs the very
// constant which is being defined, it infers the call a second time, and reports TS7022 should that inference need the
// return type too. So a binding keeps each handler's whole type, and what it returns is looked at only when it is used.
// That leaves checking the return type, which the second inference must skip. It does so for a type of `any`.
import type { Handled, Spawns } from "./Bindings.ts"
import type { Infers, Resolved, Returned } from "./Infer.ts"
import type { RequestsFor } from "./TaskTypes.ts"

/** The `this` of a handler whose parameters were inferred. */
export interface Inferred<Again = true> {
  readonly "~inferred": Again
}

/** Giving a handler this `this` settles `Again` as unknown. A second inference finds that done, and reads it instead. */
type Marker<Again> = (
  this: [Again] extends [never] ? never : Inferred | {} | void,
  first: never,
  context: never
) => unknown

/** These fields, while the call is inferred. Afterwards it has none. */
export type WhileInferring<Again, Field extends string, Value> = {
  readonly [_ in Again | 0 extends never ? Field : never]: Value
}

export type Marks<Again, Field extends string> = WhileInferring<Again, Field, Marker<Again>>

/** A handler that gives an `Out`. `Again` is a type parameter of the call, which a second inference finds to be true. */
export type Handler<First, Context, Out, Again> = NoInfer<
  (first: First, context: Context) => [Again] extends [true] ? any : Handled<Out, any>
> &
  Infers<Again, (this: Inferred<Again> | {} | void, ...args: never) => any>

/** Infers a handler's type, and what an annotation on its second parameter says. */
export type Keep<F, Context, In = never, ToolsContext = never> = Infers<
  F,
  F &
    ((
      first: never,
      context: { readonly context: Context; readonly input?: In; readonly toolsContext?: ToolsContext }
    ) => any)
>

/** A handler as its binding keeps it. */
export type Kept<F> = F extends (...args: infer Args) => any ? (...args: Args) => Returned<F> : never

/** What a hook of type `F` should have returned, for the spawns that it did return. */
export type SpawnsFor<F, Names, Again> = [Again] extends [true]
  ? Spawns
  : unknown extends F
    ? Spawns
    : [Resolved<Returned<F>>] extends [Spawns]
      ? RequestsFor<Extract<Resolved<Returned<F>>, object>, Names> | undefined | void
      : Spawns

/** The run's context is `any` to a hook that cannot know it. */
export type Loose<Context> = unknown extends Context ? any : Context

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
