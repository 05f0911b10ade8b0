import { Agent, Swarm, Tool } from "@effect-swarm/core"
import * as Schema from "effect/Schema"
import * as Ledger from "./ledger.ts"
import { offline } from "./offline.ts"
import { Order, orders, Refund, Ticket } from "./shop.ts"

const findOrder = (orderId: string) => {
  const order = orders.find(({ id }) => id === orderId)
  if (!order) throw new Error(`There is no order ${orderId}.`)
  return order
}

const lookUpOrder = Tool.make({
  description: "Gives an order, with what the customer paid for it in cents.",
  parameters: Schema.Struct({ orderId: Schema.String }),
  result: Order,
  idempotent: true,
  execute: ({ orderId }) => findOrder(orderId)
})

const refund = Tool.make({
  description: "Pays money back to the customer of an order.",
  parameters: Refund,
  needsApproval: true,
  // The ledger pays a key once, so a call that a crash cut off can run again. Without that promise, leave this out:
  // the task then waits until someone has checked whether the money left.
  idempotent: true,
  execute: (payment, { idempotencyKey }) => Ledger.pay(idempotencyKey, payment, findOrder(payment.orderId).cents)
})

const clerk = Agent.make({
  instructions: `You answer a shop's tickets. Look the order up, and refund it if the complaint is fair.
Then tell the customer what happened, in a sentence or two.`,
  input: Ticket,
  tools: { look_up_order: lookUpOrder, refund }
})

const Desk = Swarm.define({
  name: "refund-desk",
  // What the run may spend on model calls.
  budget: { usd: 2 },
  agents: { clerk }
})

export default Desk

export const tasks = ([orderId = "A-1001"]: ReadonlyArray<string>) => [
  Desk.task({
    id: "ticket",
    agent: "clerk",
    prompt: "Answer this ticket.",
    input: { orderId, complaint: "It arrived broken. I would like my money back." },
    replay: "safe"
  })
]

/** Used unless `--model` names a real one. */
export const model = offline
