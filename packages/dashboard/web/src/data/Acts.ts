// An act is one thing that a person means to do. However often it is sent, it has one id, and so is done once.
import { storedIdOf } from "@effect-swarm/core/internal"
import type { Head, Outcome } from "../../../src/Api.ts"
import { statusOf } from "../../../src/contract/Failures.ts"
import { about, advises, ApiError, call, type Call, failedWith, type Target } from "./Api.ts"
import { cell, put } from "./Cell.ts"

export interface Act {
  readonly requestId: string
  /** Sends a request, and gives its outcome once it has one. While it is queued, the act shows as pending. */
  readonly outcomeOf: <O extends Outcome>(run: Target, send: Call<O>) => Promise<O>
  /** Shows the act as pending until the run's head passes the test. */
  readonly until: (run: Target, test: (head: Head) => boolean) => Promise<void>
}

/** `note` says why an act that is under way takes long. One that is `unsure` got no answer, and may have been done. */
export type Progress = { readonly requestId: string; readonly label: string } & (
  | { readonly phase: "under way"; readonly note?: string }
  | { readonly phase: "unsure"; readonly onFound: (refusal?: string) => void }
)

/** The acts that have no outcome yet, by their subjects. */
export const acts = cell<ReadonlyMap<string, Progress>>(new Map())

export const isUnderWay = (progress: Progress | undefined) => progress?.phase === "under way"

const record = (subject: string, progress?: Progress) => put(acts, subject, progress)

/** `randomUUID` is missing from a page that is served without TLS. */
const newId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-")

const mayPass = (error: unknown) =>
  error instanceof ApiError && (error.tag === "Unreachable" || statusOf({ _tag: error.tag }) >= 500)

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

export interface Performance {
  readonly subject: string
  readonly label: string
  /** Gives what to tell the person. */
  readonly send: (act: Act) => Promise<string>
  /** It has been stored, and waits for its outcome. */
  readonly onPending?: (() => void) | undefined
  /** It has taken effect. After a lost reply, that may be learnt long after `onFailure`. */
  readonly onDone: (told: string) => void
  readonly onFailure: (message: string) => void
}

/** Does the act, unless it is under way. */
export const perform = async ({ label, onDone, onFailure, onPending, send, subject }: Performance): Promise<void> => {
  const before = acts.get().get(subject)
  if (isUnderWay(before)) return
  const own = { requestId: before?.requestId ?? newId(), label }
  const show = (note?: string) => record(subject, { ...own, phase: "under way", ...(note && { note }) })
  const slow = setTimeout(show, 1500, "Sent, with no answer yet")
  const showPending = ({ runId }: Target) => {
    clearTimeout(slow)
    show(`Pending for ${runId}`)
    onPending?.()
  }
  const onFound = (refusal?: string) =>
    refusal === undefined ? onDone(`“${label}” had gone through, although its answer was lost.`) : onFailure(refusal)
  show()
  try {
    const told = await send(actOf(own.requestId, showPending))
    record(subject)
    onDone(told)
  } catch (error) {
    const isReused = advises(error, "new-request-id")
    // A refusal is on record under the id, and a repeat would only get it again.
    const isOpen = mayPass(error) || (before !== undefined && !isReused && !failedWith(error, "RequestRefused"))
    record(subject, isOpen ? { ...own, phase: "unsure", onFound } : undefined)
    const { message } = error instanceof Error ? error : new Error(String(error))
    onFailure(isReused ? changed : mayPass(error) ? `${message} ${unsure}` : message)
  } finally {
    clearTimeout(slow)
  }
}

/** The person has given the act up, so their next one is another. */
export const abandon = (subject: string) => acts.get().get(subject)?.phase === "unsure" && record(subject)

/** Gives the unsure acts whose outcomes a run's journal has those outcomes. */
export const settleUnsure = (
  outcomes: () => ReadonlyArray<{ readonly requestId: string; readonly reason?: string }>
) => {
  for (const [subject, act] of acts.get()) {
    if (act.phase !== "unsure") continue
    const id = storedIdOf(act.requestId)
    const outcome = outcomes().find(({ requestId }) => requestId === id)
    if (!outcome) continue
    record(subject)
    act.onFound(outcome.reason)
  }
}
