import type { Virtualizer } from "@tanstack/react-virtual"
import { useCallback, useEffect, useLayoutEffect, useRef } from "react"

const never = () => false

/**
 * Keeps a list at its end, except from when the user scrolls up until they are back. The virtualizer's own `anchorTo`
 * goes by the distance from the end, so it lets go for good if rows grow while it scrolls.
 *
 * A row to `reveal` comes before that. Rows get their heights only as their bodies arrive, so it is kept in view until the
 * user takes over.
 */
export const useFollow = (
  list: Virtualizer<HTMLDivElement, Element>,
  follows: boolean,
  reveal: number,
  revealedAt: number | undefined
): void => {
  const last = useRef({ top: 0, isFollowing: true })
  const sought = useRef(-1)

  const follow = useCallback(() => {
    const box = list.scrollElement
    if (!box) return
    const row = list.measurementsCache[sought.current]
    const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 2
    const isFollowing = follows && !row && (isAtEnd || (last.current.isFollowing && box.scrollTop >= last.current.top))
    if (isFollowing && !isAtEnd) box.scrollTop = box.scrollHeight
    if (row && (row.start < box.scrollTop || row.end > box.scrollTop + box.clientHeight))
      box.scrollTop = row.start - Math.max(0, box.clientHeight - row.size) / 2
    // The virtualizer's corrections for rows that shrink would pass for the user's scrolling.
    list.shouldAdjustScrollPositionOnItemSizeChange = isFollowing || row ? never : undefined
    last.current = { top: box.scrollTop, isFollowing }
  }, [follows, list])

  useLayoutEffect(() => void (sought.current = reveal), [reveal, revealedAt])
  useLayoutEffect(follow)
  useEffect(() => {
    const box = list.scrollElement
    if (!box) return undefined
    const [sizes, stop] = [new ResizeObserver(follow), new AbortController()]
    const options = { passive: true, signal: stop.signal }
    sizes.observe(box)
    box.addEventListener("scroll", follow, options)
    for (const type of ["wheel", "pointerdown", "keydown"])
      box.addEventListener(type, () => (sought.current = -1), options)
    return () => {
      sizes.disconnect()
      stop.abort()
    }
  }, [follow, list])
}
