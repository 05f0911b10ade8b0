// An act is one thing that a person means to do. However often it is sent, it has one id, and so is done once.
import type { Head, Outcome } from "../../../src/Api.ts"
import { statusOf } from "../../../src/contract/Failures.ts"
import { about, advises, ApiError, call, type Call, failedWith, type Target } from "./Api.ts"
import { cell } from "./Cell.ts"

export interface Act {
  readonly requestId: string
  /** Sends a request, and gives its outcome once it has one. While it is queued, the act shows as pending. */
  readonly outcomeOf: <O extends Outcome>(run: Target, send: Call<O>) => Promise<O>
  /** Shows the act as pending until the run's head passes the test. */
  readonly until: (run: Target, test: (head: Head) => boolean) => Promise<void>
}

/** An act that is `idle` has failed, and a repeat keeps its id. It is `unsure` if it may have been done all the same. */
export type Progress = { readonly requestId: string; readonly label: string } & (
  | { readonly phase: "sending" | "idle" | "unsure" }
  | { readonly phase: "pending"; readonly runId: string }
)

/** The acts that have no outcome yet, by their subjects. */
export const acts = cell<ReadonlyMap<string, Progress>>(new Map())

export const isUnderWay = (progress: Progress | undefined) =>
  progress?.phase === "sending" || progress?.phase === "pending"

const record = (subject: string, progress?: Progress) => {
  const all = new Map(acts.get())
  if (progress) all.set(subject, progress)
  else all.delete(subject)
  acts.set(all)
}

/** `randomUUID` is missing from a page that is served without TLS. */
const newId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-")

const mayPass = (error: unknown) =>
  error instanceof ApiError && (error.tag === "Unreachable" || statusOf({ _tag: error.tag, message: "" }) >= 500)

const unlessPassing = (error: unknown) => (mayPass(error) ? undefined : Promise.reject(error))

const actOf = (requestId: string, showPending: (run: Target) => void): Act => {
  const until: Act["until"] = async (run, test) => {
    for (;;) {
      const head = await call((api) => api.head(about(run))).catch(unlessPassing)
      if (head && test(head)) return
      showPending(run)
      await new Promise((resume) => setTimeout(resume, 1000))
    }
  }
  const outcomeOf = async <O extends Outcome>(run: Target, send: Call<O>) => {
    let outcome: O | undefined = await call(send)
    while (outcome?.status !== "accepted") {
      showPending(run)
      await until(run, ({ driven, queued }) => queued.length === 0 || !driven)
      // A repeat gives the outcome of the first.
      outcome = await call(send).catch(unlessPassing)
    }
    return outcome
  }
  return { requestId, outcomeOf, until }
}

const unsure = "So this may or may not have been done. It is safe to try again: it is done only once."

const changed = "Your earlier try went through, as it was before you changed it. This one was not taken."

/** Does the act unless it is under way, and gives what to tell the person. `onPending` is called if it has to wait. */
export const perform = async (
  subject: string,
  label: string,
  send: (act: Act) => Promise<string>,
  onPending?: () => void
): Promise<string | undefined> => {
  const before = acts.get().get(subject)
  if (isUnderWay(before)) return undefined
  const own = { requestId: before?.requestId ?? newId(), label }
  const showPending = ({ runId }: Target) => {
    if (acts.get().get(subject)?.phase !== "sending") return
    record(subject, { ...own, phase: "pending", runId })
    onPending?.()
  }
  record(subject, { ...own, phase: "sending" })
  try {
    const told = await send(actOf(own.requestId, showPending))
    record(subject)
    return told
  } catch (error) {
    const wasUnsure = before?.phase === "unsure"
    const isReused = advises(error, "new-request-id")
    // A refusal is on record under the id, and a repeat would only get it again.
    if (isReused || failedWith(error, "RequestRefused")) record(subject)
    else record(subject, { ...own, phase: wasUnsure || mayPass(error) ? "unsure" : "idle" })
    if (isReused) throw new Error(changed, { cause: error })
    throw error instanceof Error && mayPass(error) ? new Error(`${error.message} ${unsure}`, { cause: error }) : error
  }
}
