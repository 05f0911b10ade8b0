import * as Sse from "@effect/experimental/Sse"
import * as Schema from "effect/Schema"
import type { Head } from "../../../src/Api.ts"
import { IdInPath, IdInQuery } from "../../../src/contract/Encodings.ts"
import type { Journal } from "../model/Journal.ts"
import { about, base, call, credentials } from "./Api.ts"

const pageSize = 20_000

/** The server writes something at least every 20 seconds, so a longer silence is a dead connection. */
const silenceMillis = 45_000

/** How long the stream may stay silent about events that the head has, as it does behind a proxy that buffers. */
const lagMillis = 2000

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
const listen = async (journal: Journal, latest: () => Head, stop: AbortSignal, changed: () => void) => {
  const { runId, scope, uid } = latest()
  const silent = new AbortController()
  let heardAt = Date.now()
  let wasBehind = false
  const watchdog = setInterval(() => {
    if (Date.now() - heardAt > (wasBehind ? lagMillis : silenceMillis)) silent.abort()
    wasBehind = latest().sequence > journal.length
  }, lagMillis / 2)
  const parser = Sse.makeParser(
    (message) => message._tag === "Event" && message.event === "message" && journal.add(JSON.parse(message.data))
  )
  try {
    const query = new URLSearchParams({ scope: Schema.encodeSync(IdInQuery)(scope), uid })
    const { body, ok } = await fetch(`${base}/api/runs/${Schema.encodeSync(IdInPath)(runId)}/events?${query}`, {
      headers: { ...credentials(), "last-event-id": String(journal.length) },
      signal: AbortSignal.any([stop, silent.signal])
    })
    const reader = ok ? body?.pipeThrough(new TextDecoderStream()).getReader() : undefined
    for (
      let chunk = await reader?.read();
      chunk?.done === false && !parser.feed(chunk.value);
      chunk = await reader?.read()
    ) {
      heardAt = Date.now()
      changed()
    }
  } finally {
    clearInterval(watchdog)
    silent.abort()
  }
}

/** Keeps a journal up to date until its run has finished, across any break in the connection. */
export const follow = async (
  journal: Journal,
  latest: () => Head,
  signal: AbortSignal,
  report: (error?: Error) => void
): Promise<void> => {
  while (!signal.aborted && !journal.isWhole(latest())) {
    try {
      await catchUp(journal, latest(), signal, report)
      // Why a stream broke, the next page's request will say.
      if (!journal.isWhole(latest())) await listen(journal, latest, signal, report).catch(() => undefined)
    } catch (error) {
      if (error instanceof Error && !signal.aborted) report(error)
    }
    await new Promise((resume) => setTimeout(resume, 1000))
  }
}
