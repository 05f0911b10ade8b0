import * as Cause from "effect/Cause"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type * as Tracer from "effect/Tracer"
import type { Attempt } from "../domain/Attempt.ts"
import type { Move, Reply, Report } from "../domain/Command.ts"
import type { ToolCallPart } from "../domain/Message.ts"
import {
  BudgetExceeded,
  type EffectWouldRepeat,
  PolicyViolation,
  PriceUnknown,
  type TaskError,
  toTaskError
} from "../domain/TaskErrors.ts"
import type { Abort } from "./Abort.ts"
import type { AnyAgent, Call, Handled, TaskContext } from "../definition/Bindings.ts"
import type { Keys } from "../agent/IdempotencyKeys.ts"
import type { Blackboard } from "../definition/TaskOptions.ts"
import type { Port } from "./AttemptPort.ts"
import type { Workbench } from "../definition/Definition.ts"

/** One attempt at work: what it was told, and what its parts share. */
export interface Session {
  readonly bench: Workbench
  readonly attempt: Attempt
  readonly port: Port
  /** Calls a handler with a context of its own. `owner` keeps its nested conversations apart from other handlers'. */
  readonly handle: <A, Extra extends object>(
    owner: string,
    abort: Abort,
    extra: Extra | ((call: <B>(effect: Effect.Effect<B, unknown>) => Call<B>) => Extra),
    handler: (context: TaskContext & Extra) => Handled<A, any>
  ) => Effect.Effect<A, unknown>
  /** The same, except that it calls the handler at once. */
  readonly handleNow: Session["handle"]
  /** The ids of tool calls that started and have not finished, among those that are not idempotent, and their threads. */
  readonly inDoubt: Map<string, string | undefined>
  /** Why the first of those calls is in doubt, if it failed. */
  doubt: TaskError | undefined
  /** Why a nested agent was not asked, if that needs a person's decision. */
  repeat: EffectWouldRepeat | undefined
  /** Whether its reducer ran to its end. */
  hasReturned: boolean
  keys: Keys | undefined
  /** The model calls that its nested agents have made since the last retry. */
  nestedCalls: number | undefined
  /** Those of its nested agents. */
  toolsContexts: Set<unknown> | undefined
  /** Counts a call toward its tool's `maxCalls`, and says whether there was room for it. */
  readonly claimCall: (call: ToolCallPart, maxCalls: number) => boolean
}

/** Ends the attempt without ending its task. It never passes through user code. */
export class Halt extends Data.TaggedClass("Halt")<{ readonly move: Extract<Move, { _tag: "Suspend" | "Yield" }> }> {}

export const report = (session: Session, draft: Report): Effect.Effect<void> =>
  session.port.post({ _tag: "Report", draft })

/** Every `toolsContext` that an error of this attempt could quote. */
export const secretsOf = ({ bench, toolsContexts = new Set() }: Session): ReadonlyArray<unknown> => [
  ...Array.from(bench.agents.values(), ({ toolsContext }) => toolsContext),
  ...toolsContexts
]

/** What was thrown, as the journal and a model may see it. */
export const errorOf = (session: Session, thrown: unknown): TaskError => toTaskError(thrown, secretsOf(session))

/** The failure for a reply that did not admit a call. */
export const refusalOf = (
  reply: Reply
): Effect.Effect<never, Halt | BudgetExceeded | PriceUnknown | PolicyViolation> => {
  if (reply._tag === "Forbidden") return Effect.fail(new PolicyViolation({ message: reply.message }))
  if (reply._tag === "Pause") return Effect.fail(new Halt({ move: { _tag: "Yield" } }))
  if (reply._tag === "OverBudget")
    return Effect.fail(new BudgetExceeded({ message: reply.message, budget: reply.budget }))
  if (reply._tag === "Unpriced") return Effect.fail(new PriceUnknown({ message: reply.message }))
  return Effect.dieMessage(`A call got the reply ${reply._tag}`)
}

/** Whether this failure suspends the task until a budget is raised. A reducer would go on from its top, so it must be safe. */
export const awaitsRaise = ({ attempt: { isSafe, onBudget, plan } }: Session, failure: unknown): boolean =>
  failure instanceof BudgetExceeded &&
  failure.budget !== "cohort" &&
  onBudget === "suspend" &&
  ("agent" in plan || isSafe)

/** A failure as a span may record it. */
class Cleaned<E> extends Error {
  readonly #original: Cause.Cause<E>

  constructor(original: Cause.Cause<E>, { _tag, message, stack }: TaskError) {
    super(message)
    this.name = _tag
    this.stack = stack ?? message
    this.#original = original
  }

  get original() {
    return this.#original
  }
}

/** Runs an effect in a span, if there is a tracer. With a `session`, the span gets its failure without secrets. */
export const traced =
  (bench: Workbench, name: string, options: () => Tracer.SpanOptions, session?: Session) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> => {
    if (bench.tracing === "off") return effect
    const inSpan = Effect.withSpan(name, { ...options(), captureStackTrace: false })
    if (!session) return inSpan(effect)
    return effect.pipe(
      Effect.mapErrorCause((cause) =>
        Cause.isInterruptedOnly(cause)
          ? cause
          : Cause.fail<E | Cleaned<E>>(new Cleaned(cause, errorOf(session, Cause.squash(cause))))
      ),
      Effect.tapError((error) =>
        error instanceof Cleaned ? Effect.annotateCurrentSpan("error.type", error.name) : Effect.void
      ),
      inSpan,
      Effect.catchAll((error) => (error instanceof Cleaned ? Effect.failCause(error.original) : Effect.fail(error)))
    )
  }

/** Adds prompts, arguments or results to the current span, if the definition asks for them. */
export const traceContent = (bench: Workbench, attribute: string, content: () => string): Effect.Effect<void> =>
  bench.tracing === "content" ? Effect.annotateCurrentSpan(attribute, content()) : Effect.void

/** A binding's grant on the board, or a task's, as it was stored. */
export interface Grant extends Omit<Blackboard, "claims"> {
  readonly claims?: Blackboard["claims"] | NonNullable<Attempt["plan"]["blackboard"]>["claims"]
}

export const grantOf = ({ attempt }: Session, agent: AnyAgent): Grant | undefined =>
  attempt.plan.blackboard ? { ...agent.blackboard, ...attempt.plan.blackboard } : agent.blackboard
