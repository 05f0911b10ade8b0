import { ChevronsDown, ChevronsUp, ListOrdered } from "lucide-react"
import type { RunSummary } from "../../../src/Api.ts"
import { hrefOf } from "../data/Route.ts"
import { count } from "../model/Format.ts"

/** A run's priority and its queue, if it has them. */
export const Turn = ({ run: { priority = 0, queue } }: { run: RunSummary }) => (
  <>
    {priority !== 0 && (
      <span className="chip">
        {priority > 0 ? <ChevronsUp /> : <ChevronsDown />}
        priority {priority}
      </span>
    )}
    {queue && (
      <a className="chip label" href={hrefOf({ fleet: {} })}>
        <ListOrdered />
        <span className="clip">
          queue {queue.key}, {count(queue.concurrency)} at a time
        </span>
      </a>
    )}
  </>
)
