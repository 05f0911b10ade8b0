import { type ReactNode, useState } from "react"

/** A row that opens. Its content is drawn, and its bodies are fetched, only then. */
export const Expandable = ({ children, summary }: { summary: ReactNode; children: ReactNode }) => {
  const [isOpen, setOpen] = useState(false)
  return (
    <details className="fold" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && children}
    </details>
  )
}
