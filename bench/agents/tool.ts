import { randomBytes } from "node:crypto"
import { z } from "zod"
import { recordLength, recordStart } from "./script.ts"

export const instructions = "Look up each record that you are asked for, and then answer."

export const description = "Looks up one record of a table."

export const parameters = z.object({
  table: z.enum(["orders", "customers"]).describe("The table to look in."),
  id: z.number().int().min(0).describe("The record's id.")
})

export type Arguments = z.infer<typeof parameters>

/** Random text, so that no store gains by compressing it. */
export const recordOf = ({ id }: Arguments): string =>
  (recordStart(id) + randomBytes((recordLength * 3) / 4).toString("base64")).slice(0, recordLength)
