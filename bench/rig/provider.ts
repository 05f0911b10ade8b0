import { createServer, type OutgoingHttpHeaders } from "node:http"
import { json } from "node:stream/consumers"
import { setTimeout } from "node:timers/promises"
import { countTokens } from "gpt-tokenizer/encoding/o200k_base"
import { now, sum } from "../harness.ts"
import { onLoopback } from "../loopback.ts"

/** `per` is in milliseconds. */
export interface Quota {
  readonly requests: number
  readonly tokens: number
  readonly per: number
}

/** How many tokens the reply to the call with this number has, and how many milliseconds it takes. */
export type Script = (serial: number) => { readonly tokens: number; readonly millis: number }

interface Body {
  readonly model: string
  readonly messages: ReadonlyArray<{ readonly content: string }>
  readonly max_tokens: number
}

/** The tokens that frame a message, and the reply. */
const framing = 3

/**
 * A chat completions server that holds every span of `per` to its quota. A call counts from its arrival: with its input and
 * its `max_tokens` until it is answered, and then with its usage.
 */
export const listen = async (quota: Quota, script: Script) => {
  const admitted: Array<{ readonly at: number; tokens: number }> = []
  const counts = { answered: 0, refused: 0 }

  const complete = async ({ max_tokens, messages, model }: Body) => {
    const at = now()
    const input = sum(messages.map(({ content }) => countTokens(content) + framing)) + framing
    const call = { at, tokens: input + max_tokens }
    const recent = admitted.filter((each) => each.at > at - quota.per)
    if (recent.length >= quota.requests || !(sum([...recent, call].map(({ tokens }) => tokens)) <= quota.tokens)) {
      counts.refused++
      const headers: OutgoingHttpHeaders = {
        "retry-after": `${Math.ceil(((recent[0]?.at ?? at) + quota.per - at) / 1000)}`
      }
      return { status: 429, headers, body: { error: { message: "Rate limit reached.", code: "rate_limit_exceeded" } } }
    }
    const { millis, tokens } = script(admitted.push(call))
    await setTimeout(millis)
    call.tokens = input + tokens
    counts.answered++
    const choices = [
      { index: 0, message: { role: "assistant", content: " word".repeat(tokens) }, finish_reason: "stop" }
    ]
    const usage = { prompt_tokens: input, completion_tokens: tokens, total_tokens: call.tokens }
    return { status: 200, headers: {}, body: { id: `chatcmpl-${counts.answered}`, created: 1, model, choices, usage } }
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    if (request.url !== "/v1/chat/completions") return void response.writeHead(404).end()
    const { body, headers, status } = await complete((await json(request)) as Body)
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body))
  })
  return { ...(await onLoopback(server)), admitted, counts }
}
