import { useVirtualizer } from "@tanstack/react-virtual"
import { memo, type ReactNode, useCallback, useEffect, useRef, useState } from "react"
import { count } from "../model/Format.ts"
import { Button } from "./Form.tsx"
import { useFollow } from "./UseFollow.ts"

/** Scrolling draws only the rows that come into sight. */
const Row = memo(({ index, render }: { index: number; render: (index: number) => ReactNode }) => render(index))

/** A list that draws only the rows in sight. `follows` keeps it at its end as it grows, until the user scrolls up. */
export const VirtualList = <A,>({
  children,
  empty,
  follows = false,
  items,
  label,
  reveal = -1,
  rowHeight
}: {
  label: string
  items: ReadonlyArray<A>
  /** What to say when there are none. */
  empty: string
  /** A guess. Rows are measured as they appear. */
  rowHeight: number
  follows?: boolean
  /** The index of a row to scroll to. */
  reveal?: number
  children: (item: A) => ReactNode
}) => {
  const render = useCallback((index: number) => items[index] !== undefined && children(items[index]), [children, items])
  const scroller = useRef<HTMLDivElement>(null)
  const list = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    overscan: 4,
    useFlushSync: false
  })
  useFollow(list, follows)
  useEffect(() => void (reveal >= 0 && list.scrollToIndex(reveal, { align: "auto" })), [list, reveal])
  return (
    <div ref={scroller} className="virtual" role="group" aria-label={label} tabIndex={0}>
      {items.length === 0 && <p className="calm">{empty}</p>}
      <ul style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ index, start }) => (
          <li
            key={index}
            ref={list.measureElement}
            data-index={index}
            aria-posinset={index + 1}
            aria-setsize={items.length}
            style={{ top: start }}
          >
            <Row index={index} render={render} />
          </li>
        ))}
      </ul>
    </div>
  )
}

const step = 30

/** The end of a list, with a button for what came before. */
export const Latest = <A,>({ children, items }: { items: ReadonlyArray<A>; children: (item: A) => ReactNode }) => {
  const [earlier, setEarlier] = useState(0)
  const hidden = Math.max(0, items.length - step - earlier)
  return (
    <>
      {hidden > 0 && (
        <Button look="small" label={`Show more (${count(hidden)})`} onClick={() => setEarlier(earlier + step)} />
      )}
      {items.slice(hidden).map((item) => children(item))}
    </>
  )
}
