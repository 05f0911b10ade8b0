import type { Unreadable } from "../../../src/Api.ts"
import { plural } from "../model/Format.ts"
import { Problem } from "../ui/Notices.tsx"

/** Says that a list is not whole. */
export const LeftOut = ({ noun = "run", runs }: { runs: ReadonlyArray<Unreadable>; noun?: string }) => {
  const [first] = runs
  if (!first) return null
  const lead = `This list leaves out ${plural(runs.length, noun)} that cannot be read`
  return <Problem error={{ message: `${lead}, such as ${JSON.stringify(first.runId)}. ${first.message}` }} />
}
