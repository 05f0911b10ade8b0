import type { TaskError } from "@effect-swarm/core"

/** The engine tells a program which options to answer with. The page has buttons for that. */
const onButtons = new Set<string | undefined>(["retry", "restart", "check-calls"])

/** An error's message, without the remedies that the page offers itself. */
export const messageOf = ({ message, remedies = [] }: TaskError): string =>
  remedies.reduce((said, { kind, text }) => (onButtons.has(kind) ? said.replace(` ${text}`, "") : said), message)
