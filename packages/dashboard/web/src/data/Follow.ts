import * as Sse from "@effect/experimental/Sse"
import * as Schema from "effect/Schema"
import type { Head } from "../../../src/Api.ts"
import { IdInPath, IdInQuery } from "../../../src/contract/Encodings.ts"
import type { Journal } from "../model/Journal.ts"
import { about, base, call, credentials } from "./Api.ts"

const pageSize = 20_000

/** The server writes something at least every 20 seconds, so a longer silence is a dead connection. */
const silenceMillis = 45_000

/** Reads pages until the journal has all that the run has. */
const catchUp = async (journal: Journal, head: Head, signal: AbortSignal, changed: () => void) => {
  const { uid } = head
  let last = Math.max(head.sequence, journal.length + 1)
  // Pages are asked for together, until one of large events falls short of where the next would start.
  let isShort = false
  while (journal.length < last) {
    const count: number = isShort ? 1 : Math.ceil((last - journal.length) / pageSize)
    const starts = Array.from({ length: count }, (_, index) => journal.length + index * pageSize)
    const pages = starts.map((afterSequence) => call((api) => api.journal(about(head, { afterSequence, uid })), signal))
    // The first failure ends the loop, and the others need no report.
    void Promise.allSettled(pages)
    for (const page of pages) {
      const { events, sequence } = await page
      events.forEach(journal.add)
      isShort ||= events.length < pageSize
      last = sequence
      changed()
    }
  }
}

/** Reads the event stream until it ends. `EventSource` could not send the token as a header. */
const listen = async (journal: Journal, { runId, scope, uid }: Head, signal: AbortSignal, changed: () => void) => {
  const query = new URLSearchParams({ scope: Schema.encodeSync(IdInQuery)(scope), uid })
  const { body, ok } = await fetch(`${base}/api/runs/${Schema.encodeSync(IdInPath)(runId)}/events?${query}`, {
    headers: { ...credentials(), "last-event-id": String(journal.length) },
    signal
  })
  if (!ok || !body) return
  const parser = Sse.makeParser(
    (message) => message._tag === "Event" && message.event === "message" && journal.add(JSON.parse(message.data))
  )
  const reader = body.pipeThrough(new TextDecoderStream()).getReader()
  while (true) {
    const watchdog = setTimeout(() => void reader.cancel(), silenceMillis)
    const chunk = await reader.read().finally(() => clearTimeout(watchdog))
    if (chunk.done || parser.feed(chunk.value)) return reader.cancel()
    changed()
  }
}

/** Keeps a journal up to date until its run has finished, across any break in the connection. */
export const follow = async (
  journal: Journal,
  head: Head,
  signal: AbortSignal,
  report: (error?: Error) => void
): Promise<void> => {
  while (!signal.aborted && !journal.isWhole(head)) {
    try {
      await catchUp(journal, head, signal, report)
      if (!journal.isWhole(head)) await listen(journal, head, signal, report)
    } catch (error) {
      if (error instanceof Error && !signal.aborted) report(error)
    }
    await new Promise((resume) => setTimeout(resume, 1000))
  }
}
