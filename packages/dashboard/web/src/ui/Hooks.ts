import { type RefObject, useEffect, useEffectEvent, useLayoutEffect, useRef, useState } from "react"

/** The time, renewed every so often. Without `millis` it stands still. */
export const useNow = (millis: number | undefined) => {
  const [now, setNow] = useState(Date.now)
  useEffect(() => {
    if (millis === undefined) return undefined
    const timer = setInterval(() => setNow(Date.now()), millis)
    return () => clearInterval(timer)
  }, [millis])
  return now
}

/** A value that changes at most once in so many milliseconds, and always ends at the latest. */
export const useThrottled = <A>(value: A, millis: number) => {
  const [shown, setShown] = useState(value)
  const catchUp = useEffectEvent(() => setShown(value))
  const isBehind = shown !== value
  useEffect(() => {
    const timer = isBehind ? setInterval(catchUp, millis) : undefined
    return () => clearInterval(timer)
  }, [isBehind, millis])
  return shown
}

/** An input's value, which follows the user at once and is committed a few times a second. */
export const useDraft = <A>(value: A, commit: (value: A) => void) => {
  const [draft, setDraft] = useState<{ readonly value: A }>()
  const latest = useRef(value)
  const flush = useEffectEvent(() => {
    commit(latest.current)
    setDraft(undefined)
  })
  const isEditing = draft !== undefined
  useEffect(() => {
    if (!isEditing) return undefined
    const timer = setInterval(flush, 120)
    return () => clearInterval(timer)
  }, [isEditing])
  const change = (next: A) => {
    latest.current = next
    setDraft({ value: next })
  }
  return [draft ? draft.value : value, change] as const
}

export const useSize = (element: RefObject<HTMLElement | null>) => {
  const [size, setSize] = useState({ width: 0, height: 0 })
  useLayoutEffect(() => {
    const { current } = element
    if (!current) return undefined
    const measure = () => setSize({ width: current.clientWidth, height: current.clientHeight })
    const observer = new ResizeObserver(measure)
    observer.observe(current)
    measure()
    return () => observer.disconnect()
  }, [element])
  return size
}

/** A key that is pressed outside any field or dialog. */
export const useKey = (key: string, action: () => void) => {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const isBusy = event.target instanceof Element && event.target.closest("input, textarea, select, dialog")
    if (event.key !== key || isBusy || event.ctrlKey || event.metaKey) return
    event.preventDefault()
    action()
  })
  useEffect(() => {
    addEventListener("keydown", onKey)
    return () => removeEventListener("keydown", onKey)
  }, [])
}
