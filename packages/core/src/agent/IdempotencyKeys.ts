import * as Effect from "effect/Effect"
import type { AnyTool } from "../definition/Bindings.ts"
import { hadEffect, idempotencyKeyOf } from "../domain/Attempt.ts"
import type { Execution } from "../runtime/Execution.ts"
import { memoize } from "../values/Memoize.ts"
import * as Value from "../values/Value.ts"
import { areApart, areSame } from "./Principals.ts"
import { ownerIn, principalIn } from "./ThreadNames.ts"
import { decodeArguments, normalised } from "./ToolArguments.ts"

/** A call that ran, and whose key the next one like it takes. */
interface Spare {
  readonly tool: string
  readonly thread: string | undefined
  readonly hadEffect?: boolean
  /** Its arguments, or the event whose body holds them. */
  body: string | number
  /** The forms in which another call may have the same arguments. */
  forms?: ReadonlyArray<string>
}

type Started = readonly [id: string, key: string, call: Spare]

const formsOf = (tool: AnyTool, body: string) =>
  decodeArguments(tool, Value.decode(body)).pipe(
    Effect.flatMap((args) => normalised(tool, body, args)),
    Effect.orElseSucceed(() => body),
    Effect.map((full) => [body, full].map(Value.canonical))
  )

/**
 * The idempotency keys that a task's next calls take. A failed call may have taken effect all the same, as may those
 * that it made through nested agents, and those that a fresh start made the agent forget. A repeat of one takes its key.
 */
class IdempotencyKeys {
  private readonly spares = new Map<string, Spare>()
  /** The calls that started within each call. */
  private readonly inner = new Map<string | undefined, Array<Started>>()
  /** The thread of each nested call. */
  private readonly threads = new Map<string | undefined, string | undefined>()
  /** The nested conversations that had an effect and then failed, or whose call did, each with a tool that had it. */
  readonly abandoned = new Map<string, string>()

  constructor(private readonly execution: Execution) {
    const { forgottenCalls, receipts, restartedAt } = execution.attempt
    const forgotten = new Set(forgottenCalls)
    const all = [...forgottenCalls, ...receipts].toSorted(
      (a, b) => (a.dispatch?.sequence ?? 0) - (b.dispatch?.sequence ?? 0)
    )
    // An outer call starts before its inner ones.
    const failed = new Set<string | undefined>()
    for (const receipt of all) {
      const { dispatch, stage, thread, tool, toolCallId } = receipt
      if (!dispatch) continue
      const call = { tool, thread, body: dispatch.sequence, hadEffect: hadEffect(receipt) }
      this.threads.set(toolCallId, thread)
      const hasEnded = stage._tag === "Finished"
      if (forgotten.has(receipt) ? dispatch.sequence > restartedAt : failed.has(ownerIn(thread))) this.noteEffect(call)
      if (forgotten.has(receipt) || (hasEnded && (stage.isError || failed.has(ownerIn(thread))))) {
        failed.add(toolCallId)
        this.spares.set(idempotencyKeyOf(receipt), call)
      } else {
        this.spares.delete(idempotencyKeyOf(receipt))
        if (hasEnded) this.started(toolCallId, idempotencyKeyOf(receipt), call)
      }
    }
  }

  started(id: string, key: string, call: Spare): void {
    const owner = ownerIn(call.thread)
    if (owner === undefined) return
    this.threads.set(id, call.thread)
    const calls = this.inner.get(owner) ?? []
    calls.push([id, key, call])
    this.inner.set(owner, calls)
  }

  private enclosing(thread: string) {
    return this.threads.get(ownerIn(thread))
  }

  /** Whether two threads, and those that enclose them, act for the same principal. Only then can one repeat the other's call. */
  areSame(a: string | undefined, b: string | undefined): boolean {
    if (a === b || a === undefined || b === undefined) return a === b
    return (
      principalIn(a) !== "" &&
      areSame(principalIn(a), principalIn(b)) &&
      this.areSame(this.enclosing(a), this.enclosing(b))
    )
  }

  /** Whether two threads, or two that enclose them, are known to act for two principals. */
  areApart(a: string | undefined, b: string | undefined): boolean {
    if (a === b || a === undefined || b === undefined) return false
    return areApart(principalIn(a), principalIn(b)) || this.areApart(this.enclosing(a), this.enclosing(b))
  }

  private noteEffect({ thread, tool, ...call }: Spare) {
    if (thread !== undefined && call.hadEffect) this.abandoned.set(thread, tool)
  }

  /** Frees the keys of those calls within `owner` that `isMeant` picks, and of every call within them. */
  private free(owner: string | undefined, isMeant: (call: Started) => boolean = () => true) {
    const calls = this.inner.get(owner) ?? []
    this.inner.set(
      owner,
      calls.filter((call) => !isMeant(call))
    )
    for (const [id, key, call] of calls.filter(isMeant)) {
      this.spares.set(key, call)
      this.noteEffect(call)
      this.free(id)
    }
  }

  failed(id: string, key: string, call: Spare): void {
    this.spares.set(key, call)
    this.free(id)
  }

  /** Frees the keys of a nested conversation that may be tried again. */
  abandon(thread: string): void {
    this.free(ownerIn(thread), ([, , call]) => call.thread === thread)
  }

  /** The key of an earlier call that this one repeats, if there is one. No other call gets it meanwhile. */
  take(call: Spare & { readonly body: string }, tool: AnyTool): Effect.Effect<string | undefined> {
    const alike = [...this.spares].filter(
      ([, { thread, tool: name }]) => name === call.tool && this.areSame(thread, call.thread)
    )
    if (alike.length === 0) return Effect.succeed(undefined)
    return Effect.gen(this, function* () {
      const forms = yield* formsOf(tool, call.body)
      for (const [key, spare] of alike) {
        if (typeof spare.body === "number") [spare.body = "null"] = yield* this.execution.port.bodies([spare.body])
        spare.forms ??= yield* formsOf(tool, String(spare.body))
        if (spare.forms.some((form) => forms.includes(form)) && this.spares.delete(key)) return key
      }
      return undefined
    })
  }
}

export const keysOf = memoize((execution: Execution) => new IdempotencyKeys(execution))
