// A list whose items can be acted on keeps them in their places, whatever happens to them meanwhile.
import { useEffect, useState } from "react"

export interface Kept<A> {
  readonly key: string
  /** As it last was, if it `isGone`. */
  readonly item: A
  readonly isGone: boolean
}

/** `grow` adds new items at the end, `freeze` holds them back too, and `follow` keeps nothing. */
type Mode = "grow" | "freeze" | "follow"

/** A new `version` starts from the items as they are. `news` counts the changes that are not shown in their place. */
export const useKept = <A>(items: ReadonlyArray<A>, keyOf: (item: A) => string, mode: Mode = "grow", version = "") => {
  const [last] = useState(() => ({ shown: new Map<string, A>(), version }))
  const current = new Map(items.map((item) => [keyOf(item), item]))
  if (mode === "follow" || last.version !== version) Object.assign(last, { shown: new Map(current), version })
  for (const [key, item] of current) if (mode === "grow" || last.shown.has(key)) last.shown.set(key, item)
  const kept = Array.from(last.shown, ([key, item]): Kept<A> => ({ key, item, isGone: !current.has(key) }))
  const gone = kept.filter(({ isGone }) => isGone).length
  return { kept, news: gone + current.size - (kept.length - gone) }
}

/** Whether the pointer is on, or was last used to type in, something that the selector matches. */
export const useIsAttended = (selector: string) => {
  const [isAttended, setAttended] = useState(false)
  useEffect(() => {
    const stop = new AbortController()
    let timer: number | undefined
    const look = (event: Event) => {
      clearTimeout(timer)
      setAttended(event.target instanceof Element && event.target.closest(selector) !== null)
      // A finger rests nowhere.
      if (event instanceof PointerEvent && event.pointerType === "touch")
        timer = window.setTimeout(setAttended, 3000, false)
    }
    for (const type of ["pointerover", "keydown"]) addEventListener(type, look, stop)
    document.documentElement.addEventListener("mouseleave", look, stop)
    return () => stop.abort()
  }, [selector])
  return isAttended
}

/** True from when it first is, for a control that must not vanish while someone may be using it. */
export const useEver = (condition: boolean) => {
  const [ever, setEver] = useState(condition)
  if (condition && !ever) setEver(true)
  return ever || condition
}
