import { count, flag, float, floats, gguf, integers, type Tensor, text, texts } from "./gguf.ts"
import { type Cue, cues, cueToken, goTemplate, jinjaTemplate } from "./templates.ts"
import { endOfTurn, type Token, vocabulary } from "./vocabulary.ts"

/**
 * What the model writes after each cue of its template, token by token. A token has one successor, so a reply that
 * repeats one never ends. `json` takes the place of `answer` where a grammar forbids that.
 */
export type Replies = Readonly<Record<Cue | "json", ReadonlyArray<string>>>

/** llama.cpp aborts if the token that sets off its grammar also breaks it, so the name starts a token of its own. */
export const toolCall = (name: string, args: object): ReadonlyArray<string> => [
  "<tool_call>",
  '\n{"name": "',
  `${name}", "arguments": `,
  `${JSON.stringify(args)}}\n`,
  "</tool_call>"
]

export const replies: Replies = {
  lost: ["I was given", " no task."],
  count: ["One sheep,", " two sheep,", " more sheep,", " two sheep,"],
  call: toolCall("read_file", { path: "a.md" }),
  answer: ["Tea is", " brewed from", " dried leaves."],
  json: ['{"title":"Tea",', '"summary":"On brewing.",', '"topics":["tea"]}']
}

export interface TinyOptions {
  readonly replies?: Partial<Replies>
  /** A token for each byte of a prompt, which is about four times what a real tokenizer counts. */
  readonly bytesOnly?: boolean
  /** Whether its template knows of tools. Default true. */
  readonly tools?: boolean
}

export interface TinyModel {
  readonly file: Buffer
  /** Ollama doesn't read the template in the file. */
  readonly goTemplate: string
}

const width = 32

/** So far apart are the logits of two choices that no usual temperature or penalty changes their order. */
const gap = 40

/** Where a grammar forbids the script, these close any JSON value soon. The best comes first. */
const closers = [endOfTurn, '"', "}", "]", ",", ":", "1", "t", "-", "@", ".", "</tool_call>", "\n"]

/** Each scripted token's successors, the best first. */
const successorsIn = (script: Replies) => {
  const successors = new Map<string, Array<string>>()
  for (const name of [...cues, "json"] as const) {
    const chain = [cueToken(name === "json" ? "answer" : name), ...script[name]]
    for (const [index, token] of chain.entries()) {
      if (chain.indexOf(token) < index) break
      successors.set(token, [...(successors.get(token) ?? []), chain[index + 1] ?? endOfTurn])
    }
  }
  if (successors.size >= width) throw new Error(`The cues and replies must have fewer than ${width} tokens in all.`)
  return successors
}

const filled = (value: number, ...shape: Array<number>): Tensor => ({
  shape,
  values: new Float32Array(shape.reduce((size, length) => size * length)).fill(value)
})

/**
 * A scripted token's embedding is a dimension of its own, and all others share the first. The one layer adds nothing,
 * so the output matrix is a table of logits by last token.
 */
const weights = (tokens: ReadonlyArray<Token>, successors: Map<string, Array<string>>) => {
  const states = [undefined, ...successors.keys()]
  const choices = [[], ...successors.values()].map((next) => [...next, ...closers])
  const [embedding, output] = [filled(0, width, tokens.length), filled(0, width, tokens.length)]
  for (const [id, token] of tokens.entries()) {
    embedding.values[id * width + Math.max(0, states.indexOf(token.text))] = 1
    const unlisted = /^[!-~]+$/.test(token.text) ? -gap * token.text.length : -gap * 100
    for (const [state, ranking] of choices.entries()) {
      const rank = ranking.indexOf(token.text)
      output.values[id * width + state] = rank < 0 ? unlisted : gap * 1.5 ** (ranking.length - rank)
    }
  }
  const layer = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
  return {
    "token_embd.weight": embedding,
    "output_norm.weight": filled(1 / Math.sqrt(width), width),
    "output.weight": output,
    "blk.0.attn_norm.weight": filled(1, width),
    "blk.0.ffn_norm.weight": filled(1, width),
    ...Object.fromEntries(layer.map((name) => [`blk.0.${name}.weight`, filled(0, width, width)]))
  }
}

/** A Llama model with weights set by hand, which writes the same few replies every time. */
export const tinyModel = ({ bytesOnly = false, tools = true, ...options }: TinyOptions = {}): TinyModel => {
  const successors = successorsIn({ ...replies, ...options.replies })
  const tokens = vocabulary([...successors.keys()], bytesOnly)
  const metadata = {
    "general.architecture": text("llama"),
    "general.name": text("tiny"),
    "general.file_type": count(0),
    "llama.context_length": count(32_768),
    "llama.embedding_length": count(width),
    "llama.block_count": count(1),
    "llama.feed_forward_length": count(width),
    "llama.attention.head_count": count(1),
    "llama.attention.head_count_kv": count(1),
    "llama.attention.layer_norm_rms_epsilon": float(1e-6),
    "tokenizer.ggml.model": text("llama"),
    "tokenizer.ggml.tokens": texts(tokens.map(({ spelling }) => spelling)),
    "tokenizer.ggml.scores": floats(tokens.map((_, id) => -id)),
    "tokenizer.ggml.token_type": integers(tokens.map(({ kind }) => kind)),
    "tokenizer.ggml.unknown_token_id": count(0),
    "tokenizer.ggml.bos_token_id": count(1),
    "tokenizer.ggml.eos_token_id": count(2),
    "tokenizer.ggml.add_bos_token": flag(false),
    // With the prefix, llama.cpp refuses every request that has a grammar.
    "tokenizer.ggml.add_space_prefix": flag(false),
    "tokenizer.chat_template": text(jinjaTemplate(tools))
  }
  return { file: gguf(metadata, weights(tokens, successors)), goTemplate: goTemplate(tools) }
}
