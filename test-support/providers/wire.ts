import { createHash, randomInt } from "node:crypto"
import type { Reply, Wire } from "./neutral.ts"

export const list = (value: Wire): Array<Wire> => (Array.isArray(value) ? value : [])

export const isObject = (value: Wire): boolean => typeof value === "object" && value !== null && !Array.isArray(value)

export const ofType = (parts: Wire, ...types: Array<string>) => list(parts).filter((part) => types.includes(part.type))

export const repeated = (values: ReadonlyArray<unknown>) =>
  values.find((value, index) => values.indexOf(value) !== index)

/** The object that some JSON text holds, if it holds one. */
export const objectIn = (json: string): object | undefined => {
  try {
    const value = JSON.parse(json)
    return isObject(value) ? value : undefined
  } catch {
    return undefined
  }
}

export const mediaTypeOf = (dataUrl: string): string => /^data:([^;,]*)/.exec(dataUrl)?.[1] ?? ""

/** The pieces in which a text is streamed. */
export const piecesOf = (text = ""): Array<string> => text.match(/.{1,12}/gsu) ?? []

const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

export const newId = (prefix: string, length: number): string =>
  prefix + Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join("")

export const callsOf = (reply: Reply, prefix: string, length: number) =>
  (reply.calls ?? []).map((call) => ({
    ...call,
    id: reply.repeatsId ? prefix + "0".repeat(length) : newId(prefix, length)
  }))

export const digest = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, 16)

/** A signature carries its own claims, so any stand-in of its vendor can check it. */
export const sign = (vendor: string, claims: object = {}): string =>
  Buffer.from(JSON.stringify({ ...claims, vendor, nonce: newId("", 8) })).toString("base64")

export const claimsOf = (vendor: string, signature: unknown): Wire => {
  const claims: Wire = objectIn(Buffer.from(String(signature), "base64").toString())
  return claims?.vendor === vendor ? claims : undefined
}
