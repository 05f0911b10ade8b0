import { Model } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import * as Schema from "effect/Schema"
import { Order, Refund, Ticket } from "./shop.ts"

/** The JSON object that ends a text. The engine may put a note before it. */
const objectIn = <A, I>(schema: Schema.Schema<A, I>, text: string) =>
  Schema.decodeUnknownSync(Schema.parseJson(schema))(text.match(/^\{.*\}$/gm)?.at(-1))

const clerk = ({ messages }: Model.Request): ScriptedModel.Step => {
  // It follows no message but the ticket, which is the first.
  const last = messages.findLast(({ role }, index) => role !== "user" || index === 0)
  if (last?.role === "user") {
    const { orderId } = objectIn(Ticket, Model.textOf(last.content))
    return { toolCalls: [{ name: "look_up_order", arguments: { orderId } }] }
  }
  const result = last?.role === "tool" ? last.results[0] : undefined
  if (!result || result.isError)
    return `We are sorry, but we can't refund this order. ${result ? Model.textOf(result.content) : ""}`
  if (result.name === "look_up_order") {
    const { cents, id } = objectIn(Order, Model.textOf(result.content))
    return { toolCalls: [{ name: "refund", arguments: { orderId: id, cents } }] }
  }
  const { cents, orderId } = objectIn(Refund, Model.textOf(result.content))
  return `We are sorry about order ${orderId}, and have refunded $${(cents / 100).toFixed(2)}.`
}

/** A stand-in that refunds whatever it is asked to. Its price is made up, so that the budget has something to count. */
export const offline = ScriptedModel.make(clerk, { id: "offline", price: { input: 3, output: 15 } })
