import { createContext, type ReactNode, use } from "react"

const Path = createContext("")

/** Names an act or a draft by all that it is about: the run, the task, the call, the form, the field. */
export const useSubject = (name: string) => use(Path) + JSON.stringify(name)

export const Subject = ({ children, name }: { name: string; children: ReactNode }) => (
  <Path value={useSubject(name)}>{children}</Path>
)
