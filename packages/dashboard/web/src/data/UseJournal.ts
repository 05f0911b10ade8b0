import { useEffect, useEffectEvent, useState, useSyncExternalStore } from "react"
import type { Head } from "../../../src/Api.ts"
import { Journal } from "../model/Journal.ts"
import { follow } from "./Follow.ts"

const onVisibility = (listener: () => void) => {
  document.addEventListener("visibilitychange", listener)
  return () => document.removeEventListener("visibilitychange", listener)
}

/** A longer run takes longer to draw, so it is drawn less often. */
const redrawMillis = (events: number) => Math.min(1000, 100 + events / 100)

/** A run's journal, and how much of it to show. That is 0 until it has all that the run had when the page opened. */
export const useJournal = (head: Head) => {
  const [{ journal, opening }] = useState(() => ({ journal: new Journal(head.runId), opening: head.sequence }))
  const [progress, setProgress] = useState<{ length: number; error?: Error | undefined }>({ length: 0 })
  // A browser has six connections to a server, so hidden tabs give their streams up.
  const isHidden = useSyncExternalStore(onVisibility, () => document.hidden)

  const latest = useEffectEvent(() => head)
  const start = useEffectEvent(() => {
    const stop = new AbortController()
    let timer: number | undefined
    let isDue = false
    let error: Error | undefined
    const draw = () => {
      timer = isDue ? window.setTimeout(draw, redrawMillis(journal.length)) : undefined
      if (isDue) setProgress({ length: journal.length < opening ? 0 : journal.length, error })
      isDue = false
    }
    const report = (failure?: Error) => {
      // Nothing is drawn yet, so each page is folded while the server reads the next.
      if (!failure && journal.length < opening) return void journal.at(journal.length)
      error = failure
      isDue = true
      if (timer === undefined) draw()
    }
    void follow(journal, () => latest(), stop.signal, report)
    return () => stop.abort()
  })
  useEffect(() => (isHidden ? undefined : start()), [isHidden])

  return { journal, ...progress }
}
