import { CircleAlert, LoaderCircle, type LucideIcon, TriangleAlert } from "lucide-react"
import type { ReactNode } from "react"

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

/** What a person must know before they act. */
export const Warning = ({ children }: { children: ReactNode }) => (
  <p className="problem" data-status="suspended" role="note">
    <TriangleAlert />
    <span>{children}</span>
  </p>
)
