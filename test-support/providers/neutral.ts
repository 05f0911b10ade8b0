/** JSON from the wire, which no one has checked yet. */
export type Wire = any

export interface Content {
  readonly texts: ReadonlyArray<string>
  /** The media type of each file. */
  readonly files: ReadonlyArray<string>
}

export interface Call {
  readonly name: string
  /** JSON text, possibly malformed. An API that only carries objects turns malformed text into `{}`. */
  readonly arguments: string
}

export interface Turn extends Content {
  /** Results are in a user's turn. */
  readonly role: "user" | "assistant"
  readonly calls: ReadonlyArray<Call>
  readonly results: ReadonlyArray<Content>
}

/** A request as the model gets it, whichever API carried it. */
export interface View {
  readonly system: string
  readonly tools: ReadonlyArray<{ readonly name: string; readonly parameters: Wire }>
  /** `required` also stands for a named tool. */
  readonly toolChoice: "auto" | "none" | "required"
  readonly output?: { readonly schema: Wire; readonly isEnforced: boolean } | undefined
  readonly turns: ReadonlyArray<Turn>
  /** The signatures that came back and were found valid. */
  readonly signatures: ReadonlyArray<string>
}

export interface Usage {
  readonly input: number
  readonly output: number
  /** In dollars. Only OpenRouter reports it. */
  readonly cost?: number
}

export interface Reply {
  readonly text?: string
  /** Sent, and signed, by the models that think. */
  readonly reasoning?: string
  /** A note before the answer. Only OpenAI sends it. */
  readonly commentary?: string
  readonly calls?: ReadonlyArray<Call>
  /** Gives every call one fixed id. */
  readonly repeatsId?: boolean
  /** `length`, or a reason in the provider's own word. Left out, the reply ends as usual. */
  readonly finish?: string
  readonly usage?: Usage
}

export type Script = (view: View) => Reply | Promise<Reply>

export const turnOf = (role: Turn["role"], parts: Partial<Turn>): Turn => ({
  role,
  texts: [],
  files: [],
  calls: [],
  results: [],
  ...parts
})

export const canCall = (view: View): boolean => view.tools.length > 0 && view.toolChoice !== "none"

export const resultsIn = (view: View): Array<string> =>
  view.turns.flatMap((turn) => turn.results.map((result) => result.texts.join("\n")))

const contentsIn = (view: View) => view.turns.flatMap((turn): Array<Content> => [...turn.results, turn])

export const textsIn = (view: View): Array<string> => contentsIn(view).flatMap((content) => content.texts)

export const filesIn = (view: View): Array<string> => contentsIn(view).flatMap((content) => content.files)
