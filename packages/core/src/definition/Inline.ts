// The types of bindings and tools that are written inside a definition, as plain objects or through `make`.
import type { Message } from "../domain/Message.ts"
import type { TaskError } from "../domain/TaskErrors.ts"
import type { Model } from "../ports/Model.ts"
import type { AnySchema, ModelSchema, Read, Written } from "../values/SchemaTypes.ts"
import type { AgentOptions, BindingOptions, ToolOptions } from "./BindingOptions.ts"
import type {
  BindingContext,
  ReducerContext,
  Results,
  Spawns,
  ToolContext,
  Verdict,
  WindowContext
} from "./Bindings.ts"
import type { Checked, Handler, Loose, Marks, OutFor } from "./Handlers.ts"
import type { AgentsCheck, ContextCheck, Infers, InputField, SchemaIn } from "./Infer.ts"
import type { Options } from "./Options.ts"
import type { Names } from "./TaskTypes.ts"

type Messages = ReadonlyArray<Message>

interface PlainTool<Context, Again> extends ToolOptions {
  readonly "~made"?: undefined
  readonly parameters?: ModelSchema | undefined
  readonly result?: AnySchema | undefined
  readonly execute?: Handler<any, ToolContext<Context, any>, any, Again> | undefined
  readonly needsApproval?: boolean | Handler<any, ToolContext<Context, any>, boolean, Again> | undefined
}

/** A plain object, or what `make` gave, or a copy of that with other fields. */
type Inline<Plain, Made> = Plain | NoInfer<Made & { readonly [_ in Exclude<keyof Plain, "~made">]?: unknown }>

export type InlineTools<Context, Again> = Readonly<
  Record<string, Inline<PlainTool<NoInfer<Loose<Context>>, Again>, Checked<"tool", Context, unknown>>>
>

type Hook<First, Sketch, Context, Out, Again> =
  | Handler<First, BindingContext<Read<SchemaIn<Sketch, "input">, any>, Loose<Context>>, Out, Again>
  | undefined

interface PlainReducer<Sketch, Context, N, Again> extends BindingOptions {
  readonly "~made"?: undefined
  readonly input?: AnySchema | undefined
  readonly output?: AnySchema | undefined
  readonly execute: Handler<
    Results,
    ReducerContext<Read<SchemaIn<Sketch, "input">, any>, Loose<Context>, N>,
    OutFor<SchemaIn<Sketch, "execute">, Written<SchemaIn<Sketch, "output">, any>>,
    Again
  >
  readonly onFailure?: Hook<TaskError, Sketch, Context, Spawns, Again>
}

interface PlainAgent<Sketch, Context, Again> extends AgentOptions {
  readonly "~made"?: undefined
  readonly input?: AnySchema | undefined
  readonly output?: ModelSchema | undefined
  readonly tools?: InlineTools<Context, Again> | undefined
  readonly model?: Model | undefined
  readonly verify?: Hook<Read<SchemaIn<Sketch, "output">, any>, Sketch, Context, Verdict, Again>
  readonly spawn?: Hook<Read<SchemaIn<Sketch, "output">, any>, Sketch, Context, Spawns, Again>
  readonly window?: Handler<Messages, WindowContext<Loose<Context>>, Messages, Again> | undefined
  readonly onFailure?: Hook<TaskError, Sketch, Context, Spawns, Again>
}

/** Infers the Schemas of some bindings, which are known before the types of their handlers are. */
type Sketching<Sketches> = Infers<
  Sketches,
  { [Key in keyof Sketches]: { [Field in keyof Sketches[Key]]: Sketches[Key][Field] } }
>

type SketchOf<Sketches, Name> = [Sketches] extends [never]
  ? unknown
  : Name extends keyof Sketches
    ? Sketches[Name]
    : unknown

type Sketched<Name extends string, Sketches> = { readonly [Key in Name]: InputField<SketchOf<Sketches, Key>> }

type NamesOf<AN extends string, AS, RN extends string, RS> = Names<Sketched<AN, AS>, Sketched<RN, RS>>

/** A definition as it is written. The parameters after `C` only serve its inline handlers. */
export type DefinitionOptions<
  Name extends string,
  A,
  R,
  C,
  AN extends string,
  AS,
  RN extends string,
  RS,
  Again
> = Options<
  Name,
  Infers<A, A> &
    Sketching<AS> & {
      readonly [Key in AN]: Inline<
        PlainAgent<SketchOf<AS, Key>, Read<C>, Again>,
        Checked<"agent", Read<C>, NamesOf<AN, AS, RN, RS>>
      > &
        Marks<Again, "verify" | "spawn" | "window" | "onFailure">
    },
  Infers<R, R> &
    Sketching<RS> & {
      readonly [Key in RN]: Inline<
        PlainReducer<SketchOf<RS, Key>, Read<C>, NamesOf<AN, AS, RN, RS>, Again>,
        Checked<"reducer", Read<C>, NamesOf<AN, AS, RN, RS>>
      > &
        Marks<Again, "execute" | "onFailure">
    },
  C
> &
  NoInfer<ContextCheck<A[keyof A] | R[keyof R], Read<C>> & AgentsCheck<R[keyof R], A>>
