import * as Schema from "effect/Schema"
import { appendFileSync, mkdirSync, readFileSync } from "node:fs"
import { dirname } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { Refund } from "./shop.ts"

const file = ".swarm/refunds.jsonl"

const Payment = Schema.Struct({ key: Schema.String, ...Refund.fields })

const parsePayment = Schema.decodeUnknownSync(Schema.parseJson(Payment))

/**
 * Stands for a payment provider. Like one, it lies outside the run's journal, pays each key once, and takes a while to
 * answer, so a process can die after the money has left and before it hears so.
 */
export const pay = async (key: string, refund: Refund, paidCents: number): Promise<typeof Payment.Type> => {
  mkdirSync(dirname(file), { recursive: true })
  const payments = readFileSync(file, { encoding: "utf8", flag: "a+" })
    .split("\n")
    .filter(Boolean)
    .map((line) => parsePayment(line))
  const earlier = payments.find((payment) => payment.key === key)
  if (earlier) return earlier
  const left = payments.reduce((sum, { cents, orderId }) => sum - (orderId === refund.orderId ? cents : 0), paidCents)
  if (refund.cents > left) throw new Error(`Only ${left} cents of this order are left to refund.`)

  const payment = { key, ...refund }
  appendFileSync(file, `${JSON.stringify(payment)}\n`, { flush: true })
  await sleep(2000)
  return payment
}
