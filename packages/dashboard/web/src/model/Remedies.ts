// The engine's errors advise a program, by its options and calls. These are the page's words for the same.
import type { TaskError } from "@effect-swarm/core"

const byTag = new Map([
  ["RunExists", "A run with this id is in the scope already. Choose another id."],
  ["RunFinished", "The run has ended meanwhile, so nothing was done."],
  ["RunNotFinished", "The run has not ended. Stop it first."]
])

/** The page has buttons for those that are empty. */
const byKind = new Map<string | undefined, string>([
  ["retry", ""],
  ["restart", ""],
  ["check-calls", ""],
  ["send-token", ""],
  ["name-calls", "Answer each of them first."],
  ["name-attempt", "answer again."],
  ["fork-later", "Fork at a later event."],
  ["fork-with-edit", "Open a task, and choose “Edit and fork”."],
  ["raise-turns", "(Most turns). Rerun the run to carry on."],
  ["message-root", "Write to it, add an agent, or stop the run."],
  ["set-budget", "To allow more, give the run a budget."],
  ["set-price", "Its price is set in the code that makes the model."]
])

/** What a task's error says. */
export const explain = ({ message, remedies = [] }: Pick<TaskError, "message" | "remedies">): string =>
  remedies.reduce((said, { kind, text }) => said.replace(text, () => byKind.get(kind) ?? text), message).trimEnd()

/** What the failure of one of the page's own requests says. */
export const messageOf = (failure: TaskError): string => byTag.get(failure._tag) ?? explain(failure)
