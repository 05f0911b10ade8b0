import { CircleAlert, LoaderCircle, type LucideIcon, X } from "lucide-react"
import type { ReactNode } from "react"
import { cell, useCell } from "../data/Cell.ts"

export const Empty = ({ children, icon: Icon, title }: { icon: LucideIcon; title: string; children?: ReactNode }) => (
  <div className="empty">
    <Icon />
    <h2>{title}</h2>
    {children}
  </div>
)

export const Loading = ({ children = "Loading…" }: { children?: string }) => (
  <output className="loading">
    <LoaderCircle />
    {children}
  </output>
)

export const Problem = ({ error }: { error: { readonly message: string } | null | undefined }) =>
  error && (
    <p className="problem" role="alert">
      <CircleAlert />
      <span data-multiline>{error.message}</span>
    </p>
  )

const latest = cell<{ readonly text: string; readonly isError: boolean } | undefined>(undefined)

/** Says how a request went. An error stays until it is dismissed. */
export const announce = (text: string, isError = false) => {
  const toast = { text, isError }
  latest.set(toast)
  if (!isError) setTimeout(() => latest.get() === toast && latest.set(undefined), 4000)
}

export const Toast = () => {
  const toast = useCell(latest)
  return (
    <output className="toasts">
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
