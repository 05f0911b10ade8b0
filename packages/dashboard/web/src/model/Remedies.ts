import type { TaskError } from "@effect-swarm/core"

/** The engine tells a program which options to answer with. The page has buttons for that. */
const words = new Map([
  ["retry", "Check what it did."],
  ["restart", "Check what it did."],
  ["check-calls", "Check each."]
])

/** An error's message, with the page's words for its remedies. */
export const messageOf = ({ message, remedies = [] }: TaskError): string =>
  remedies.reduce((said, { kind = "", text }) => said.replace(text, () => words.get(kind) ?? text), message)
