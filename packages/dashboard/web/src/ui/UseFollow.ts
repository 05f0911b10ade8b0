import type { Virtualizer } from "@tanstack/react-virtual"
import { useCallback, useEffect, useLayoutEffect, useRef } from "react"

const never = () => false

/**
 * Keeps a list at its end, except from when the user scrolls up until they are back. The virtualizer's own `anchorTo`
 * goes by the distance from the end, so it lets go for good if rows grow while it scrolls.
 */
export const useFollow = (list: Virtualizer<HTMLDivElement, Element>, follows: boolean): void => {
  const last = useRef({ top: 0, isFollowing: true })

  const follow = useCallback(() => {
    const box = list.scrollElement
    if (!follows || !box) return
    const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 2
    const isFollowing = isAtEnd || (last.current.isFollowing && box.scrollTop >= last.current.top)
    if (isFollowing && !isAtEnd) box.scrollTop = box.scrollHeight
    // The virtualizer's corrections for rows that shrink would pass for the user's scrolling.
    list.shouldAdjustScrollPositionOnItemSizeChange = isFollowing ? never : undefined
    last.current = { top: box.scrollTop, isFollowing }
  }, [follows, list])

  useLayoutEffect(follow)
  useEffect(() => {
    const box = list.scrollElement
    if (!box) return undefined
    const sizes = new ResizeObserver(follow)
    sizes.observe(box)
    box.addEventListener("scroll", follow)
    return () => {
      sizes.disconnect()
      box.removeEventListener("scroll", follow)
    }
  }, [follow, list])
}
