// What each provider takes. Nothing else in the package asks which provider or model it is talking to.

/** A model's provider, and the provider's name for it. */
export interface Name {
  readonly provider: string
  readonly model: string
  /** Which of the provider's interfaces, where that was given, such as `openai.chat`. */
  readonly api?: string
}

export interface Dialect {
  /** The media types that it reads, such as `image/png` or `audio/*`. A tool's other files become notices. */
  readonly files: ReadonlyArray<string>
  /** Whether an image or a PDF may stay in a tool's result. Otherwise it follows in a user message. */
  readonly filesInResults: boolean
  /** The ids that a tool call may have. Any other is replaced by nine letters and digits. */
  readonly callIds: RegExp
  /** Whether a user message may follow a tool's result. Otherwise a short assistant message goes between them. */
  readonly userAfterResult: boolean
  /**
   * What a step that may call no tools declares, with a tool choice of none: nothing, the tools of the earlier steps,
   * or those and else a stub for each tool that the history has called.
   */
  readonly closedTools: "omitted" | "declared" | "required"
  /** Whether prompts are marked for caching. */
  readonly cacheMarks: boolean
  /** Whether reasoning goes back: never, always, or only while everything before it is unchanged. */
  readonly thinking: "dropped" | "kept" | "bound"
  /** The JSON Schema limits, such as `minimum`, that it is sent. */
  readonly schemaLimits: ReadonlyArray<string>
  /** Whether the model gets to see those. Otherwise they are put in the description too. */
  readonly showsLimits: boolean
  /** Whether a Schema with no type takes any value. Otherwise the types are spelt out. */
  readonly takesUntyped: boolean
  /** When it can enforce an answer's Schema and still call tools. */
  readonly outputSchema: "always" | "withoutTools" | "never"
  /** The answers' Schemas that it enforces: those that OpenAI's strict mode can express, closed ones without recursion, or any. */
  readonly outputStyle: "strict" | "closed" | "any"
  /** Whether a stream has to ask for its usage, with `stream_options`. */
  readonly streamOptions: boolean
  /** Whether it may drop the start of a prompt that is too long, and answer anyway. */
  readonly cutsPrompts: boolean
}

/** What follows from the provider alone, which a user has no reason to change. */
export interface Traits extends Dialect {
  /** Models of one family understand each other's reasoning and ids. Without one, only the same model does. */
  readonly family?: string
  /** The most that a page of a PDF is billed, where that is less than Claude's. */
  readonly pageTokens?: number
  /** How a tool's name must start. Any other gets an underscore before it. */
  readonly nameStart?: RegExp
  /** The metadata for a turn's first call, where that must be signed and is not, as when another model made it. */
  readonly unsignedCall?: (id: string) => object
  /** Whether a recursive Schema must allow `null` where it recurs. */
  readonly nullableLoops?: boolean
  /** Whether its SDK drops the values of a record from a tool's Schema. */
  readonly losesRecords?: boolean
  /** Whether tools are declared with `strict: false`, as otherwise every optional field becomes required. */
  readonly laxTools?: boolean
  /** Defaults for the SDK's options. */
  readonly providerOptions?: Readonly<Record<string, Readonly<Record<string, string | boolean>>>>
  /** Where the SDK's options hold a thinking budget that the output limit must exceed, and whether the SDK adds it. */
  readonly thinkingBudget?: "anthropic" | "openrouter"
}

const images = ["image/png", "image/jpeg", "image/gif", "image/webp"]
const pdf = "application/pdf"

const bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]
const sizes = ["minLength", "maxLength", "minItems", "maxItems"]

const usual: Traits = {
  files: [...images, pdf],
  filesInResults: false,
  callIds: /^[\w-]{1,40}$/,
  userAfterResult: true,
  closedTools: "omitted",
  cacheMarks: false,
  thinking: "kept",
  schemaLimits: [...bounds, ...sizes, "format", "pattern", "default"],
  showsLimits: true,
  takesUntyped: true,
  outputSchema: "withoutTools",
  outputStyle: "strict",
  streamOptions: true,
  cutsPrompts: false
}

const claude: Partial<Traits> = { family: "claude", closedTools: "required", thinking: "bound", outputStyle: "closed" }

const gemini: Partial<Traits> = {
  files: ["image/png", "image/jpeg", "image/webp", "image/heic", "image/heif", pdf],
  schemaLimits: [],
  takesUntyped: false,
  nullableLoops: true,
  outputStyle: "closed",
  pageTokens: 1120
}

/** Gemini's own word for a call without a signature. Its SDK sends it unasked. */
const unsigned = "skip_thought_signature_validator"

const mistral: Partial<Traits> = { callIds: /^[a-zA-Z0-9]{9}$/, userAfterResult: false, thinking: "dropped" }

/** A row applies if its pattern matches `API MODEL ADDRESS`, and overrides the rows above it. */
const rows: ReadonlyArray<readonly [RegExp, Partial<Traits>]> = [
  [/^(?!openai-compatible)\S+ \S*claude/, claude],
  [
    /^anthropic[. ]/,
    {
      ...claude,
      filesInResults: true,
      cacheMarks: true,
      outputSchema: "always",
      thinkingBudget: "anthropic",
      // The SDK would otherwise get some answers through a forced tool call.
      providerOptions: { anthropic: { structuredOutputMode: "outputFormat" } }
    }
  ],
  [/^openrouter /, { callIds: /^\S{1,64}$/, thinkingBudget: "openrouter" }],
  [/^openrouter anthropic\//, { ...claude, callIds: usual.callIds, cacheMarks: true, outputSchema: "always" }],
  // Thinking is bound from Fable 5.1, Opus 5.5 and Sonnet 5.5 on.
  [/claude-(3|[a-z]+-4|[a-z]+-5(?![-.]\d\b))/, { thinking: "kept" }],
  [/claude-(3|[a-z]+-4(?![-.][1-9]\b))/, { outputSchema: "never" }],

  [/^(openai[. ]|openrouter openai\/)/, { callIds: usual.callIds, closedTools: "declared", outputSchema: "always" }],
  [
    /^openai[. ]/,
    // A stored response is replayed by reference, and a journal must not depend on what OpenAI still keeps.
    { family: "openai", filesInResults: true, laxTools: true, providerOptions: { openai: { store: false } } }
  ],
  [/^openai\.chat /, { filesInResults: false }],

  [/^(google[. ]|openrouter google\/gemini)/, { ...gemini, closedTools: "declared", outputSchema: "always" }],
  [
    /^google[. ]/,
    {
      family: "gemini",
      files: [...(gemini.files ?? []), "audio/*", "video/*"],
      filesInResults: true,
      losesRecords: true
    }
  ],
  [
    /^(google|openrouter)\S* (\S*\/)?(gemini-[12]\b|gemma)/,
    { filesInResults: false, closedTools: "omitted", outputSchema: "withoutTools" }
  ],

  [/^\S+ (\S*\/)?gem(ini|ma)-/, { nameStart: /^[a-zA-Z_]/ }],
  [
    /^openrouter google\/gemini-(?![12]\b)/,
    {
      unsignedCall: (id) => ({
        openrouter: {
          reasoning_details: [{ type: "reasoning.encrypted", format: "google-gemini-v1", id, data: unsigned }]
        }
      })
    }
  ],
  [
    /^openai-compatible \S*gemini-(?![12]\b)/,
    { unsignedCall: () => ({ openaiCompatible: { thoughtSignature: unsigned } }) }
  ],

  // A `pattern` can crash Ollama, and llama.cpp refuses many.
  [
    /^openai-compatible /,
    {
      callIds: /^\S{1,64}$/,
      schemaLimits: [...bounds, ...sizes],
      showsLimits: false,
      takesUntyped: false,
      outputStyle: "any",
      cutsPrompts: true
    }
  ],
  [/(mi[sx]|mini?s|magis|codes|devs|pix|vox)tral/i, mistral],
  [
    /^openai-compatible (\S*tral\S*-latest |\S+ https:\/\/\w+\.mistral\.ai$)/,
    { files: images, streamOptions: false, cutsPrompts: false }
  ]
]

export const traitsOf = ({ api, model, provider }: Name, given: Partial<Dialect> = {}, address = ""): Traits => {
  const subject = `${api ?? provider} ${model} ${URL.parse(address)?.origin ?? ""}`
  const found = rows.filter(([pattern]) => pattern.test(subject)).map(([, row]) => row)
  const overrides = Object.entries(given).filter(([, value]) => value !== undefined)
  return Object.assign({}, usual, ...found, Object.fromEntries(overrides))
}

export const reads = ({ files }: Pick<Dialect, "files">, mediaType: string): boolean =>
  files.includes(mediaType) || files.includes(mediaType.replace(/\/.*/, "/*"))
