import type { ReactNode } from "react"
import { Warning } from "../ui/Notices.tsx"
import { useScene } from "./Scene.ts"

/** Says that a value which a person gives meets no Schema here, and in `children` what a bad one leads to. */
export const Unchecked = ({ children, isNested = false }: { isNested?: boolean; children: ReactNode }) => {
  const { drivable } = useScene().head
  if (drivable && !isNested) return null
  return (
    <Warning>
      This cannot be checked here, as {drivable ? "the call is a nested agent's" : "the dashboard lacks the run's code"}
      . If it does not fit, {children}
    </Warning>
  )
}
