import { RefreshCw } from "lucide-react"
import { useState } from "react"
import { plural } from "../model/Format.ts"
import { Button } from "../ui/Button.tsx"
import { useIsAttended, useKept } from "../ui/UseKept.ts"

/** A live list that gains, loses and moves no row while the person attends to one of `places`. `update` offers to. */
export const useHeld = <A,>(
  items: ReadonlyArray<A> = [],
  keyOf: (item: A) => string,
  places: string,
  version: string
) => {
  const [updates, setUpdates] = useState(0)
  const mode = useIsAttended(`${places}, dialog`) ? "freeze" : "follow"
  const { kept, news } = useKept(items, keyOf, mode, `${version} ${updates}`)
  const update = news > 0 && (
    <Button
      look="small"
      icon={RefreshCw}
      label={`Show ${plural(news, "change")}`}
      onClick={() => setUpdates(updates + 1)}
    />
  )
  return { rows: kept, update }
}
