// A nested conversation is stored as `<owner>/<words>~<job><principal>-<count>`, so that a later attempt finds it. The words
// are a hash of the model and what it is told, and the job leaves out the model. `Principals.ts` makes the principal. With no
// principal there is no job either.

/** The call within which a nested agent's thread ran. */
export const ownerIn = (thread: string | undefined): string | undefined => thread?.slice(0, thread.indexOf("/"))

export const principalIn = (thread: string): string => /\.\w+(?=-\d+$)/.exec(thread)?.[0] ?? ""

/** Whether the agents of two threads were told the same. */
export const areToldAlike = (a: string, b: string): boolean => {
  const [[, words, job] = [], [, otherWords, otherJob] = []] = [a, b].map(
    (thread) => /\/(\w+)(~\w+)?[^/]*$/.exec(thread) ?? undefined
  )
  return words === otherWords || (job !== undefined && job === otherJob)
}
