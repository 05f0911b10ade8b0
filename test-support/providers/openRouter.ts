import * as Chat from "./chat.ts"
import { vendors } from "./openRouterVendors.ts"
import { type Provider, Refusal } from "./provider.ts"
import { callsOf } from "./wire.ts"

/** What a call costs unless the script says otherwise, in dollars for each token. */
const rate = 1e-6

/** OpenRouter, in front of one vendor's model. */
export const openRouter = (prefix: keyof typeof vendors, model: string): Provider => {
  const vendor = vendors[prefix]
  return {
    ...Chat.endpoint,
    id: `openrouter:${prefix}/${model}`,
    base: "/api/v1",
    badKey: new Refusal("key", "User not found.", 401),
    errorOf: (refusal) => {
      const { message, status: code } = refusal
      const metadata = { raw: JSON.stringify(vendor.errorOf(refusal)), provider_name: vendor.name }
      return { error: code === 400 ? { message: "Provider returned error", code, metadata } : { message, code } }
    },
    accept: ({ body }) => {
      const { detailOf, signatures } = vendor.accept(body)
      return {
        view: { ...Chat.viewOf(body), signatures },
        write: (reply, usage) => {
          const calls = callsOf(reply, ...vendor.ids)
          const detail = detailOf(reply, calls[0]?.id) || undefined
          const thought = detail && { reasoning: detail.text, reasoning_details: [{ ...detail, index: 0 }] }
          const cost = usage.cost ?? (usage.input + usage.output) * rate
          const written = Chat.write(body, reply, usage, { calls, thought, cost, alwaysUsage: true })
          return { ...written, signature: detail?.signature ?? detail?.data }
        }
      }
    }
  }
}
