import type { ReactNode } from "react"
import { Problem } from "../ui/Notices.tsx"
import { useBodyOf } from "./Scene.ts"

/** Draws an event's body once it has arrived. */
export const Body = <A,>({ children, of }: { of: number; children: (body: A) => ReactNode }) => {
  const { data, error } = useBodyOf<A>(of)
  if (data !== undefined) return children(data)
  return error ? <Problem error={error} /> : <div className="skeleton" aria-busy />
}
