import { Clock, X } from "lucide-react"
import { acts } from "../data/Acts.ts"
import { cell, useCell } from "../data/Cell.ts"
import { caller } from "../data/Session.ts"

const latest = cell<{ readonly text: string; readonly isError: boolean } | undefined>(undefined)

caller.subscribe(() => latest.set(undefined))

/** Says how a request went. An error stays until it is dismissed. */
export const announce = (text: string, isError = false) => {
  const toast = { text, isError }
  latest.set(toast)
  if (!isError) setTimeout(() => latest.get() === toast && latest.set(undefined), 4000)
}

/** The latest outcome, and each act that still waits for its own. */
export const Toasts = () => {
  const toast = useCell(latest)
  return (
    <output className="toasts">
      {[...useCell(acts).values()].map(
        (act) =>
          act.phase === "under way" &&
          act.note !== undefined && (
            <span key={act.requestId} className="toast pending">
              <Clock />
              {act.note}: {act.label}
            </span>
          )
      )}
      {toast && (
        <span className="toast" data-error={toast.isError} data-multiline>
          {toast.text}
          <button className="icon" aria-label="Dismiss" onClick={() => latest.set(undefined)}>
            <X />
          </button>
        </span>
      )}
    </output>
  )
}
