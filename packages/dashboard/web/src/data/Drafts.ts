import { cell, put } from "./Cell.ts"

/** What has been typed and not yet sent, by each field's subject. It outlives the field. */
export const drafts = cell<ReadonlyMap<string, string>>(new Map())

/** Without a text, the field has no draft. */
export const keepDraft = (subject: string, text: string | undefined) => put(drafts, subject, text)

/** Gives a function that forgets a form's drafts as they are now, and says whether none has changed meanwhile. */
export const draftsOf = (form: string) => {
  const then = drafts.get()
  return () => {
    const own = [...drafts.get()].filter(([subject]) => subject.startsWith(form))
    const spent = own.filter(([subject, text]) => then.get(subject) === text)
    for (const [subject] of spent) keepDraft(subject, undefined)
    return spent.length === own.length
  }
}
