import { cell } from "./Cell.ts"

/** What has been typed and not yet sent, by each field's subject. It outlives the field. */
export const drafts = cell<ReadonlyMap<string, string>>(new Map())

export const keepDraft = (subject: string, text: string) => drafts.set(new Map(drafts.get()).set(subject, text))

/** Gives a function that forgets a form's drafts as they are now, and spares any that change meanwhile. */
export const draftsOf = (form: string) => {
  const then = drafts.get()
  const isSpent = (subject: string, text: string) => subject.startsWith(form) && then.get(subject) === text
  return () => drafts.set(new Map([...drafts.get()].filter(([subject, text]) => !isSpent(subject, text))))
}
