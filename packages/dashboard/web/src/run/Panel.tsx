import { X } from "lucide-react"
import { type ReactNode, useEffect, useRef } from "react"
import { navigate, type Place } from "../data/Route.ts"
import { Boundary } from "../ui/Boundary.tsx"
import { Button } from "../ui/Button.tsx"
import { useKey } from "../ui/Hooks.ts"
import { useScene } from "./Scene.ts"

/** A panel beside the view. It takes the focus, and gives it back when it closes. */
export const Panel = ({
  children,
  closed,
  label,
  title
}: {
  label: string
  title: ReactNode
  /** What closing it changes in the address. */
  closed: Partial<Place>
  children: ReactNode
}) => {
  const { place } = useScene()
  const panel = useRef<HTMLElement>(null)
  const close = () => navigate({ ...place, ...closed })
  useKey("Escape", close)
  useEffect(() => {
    const opener = document.activeElement
    panel.current?.focus()
    return () => void (opener instanceof HTMLElement && document.activeElement === document.body && opener.focus())
  }, [])
  return (
    <aside ref={panel} className="panel" aria-label={label} tabIndex={-1}>
      <header>
        {title}
        <Button look="icon" label="Close" icon={X} onClick={close} />
      </header>
      <Boundary>{children}</Boundary>
    </aside>
  )
}
