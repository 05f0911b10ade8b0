import { sha256 } from "@noble/hashes/sha2"
import { bytesToHex } from "@noble/hashes/utils"

/** A short, stable name for a text. */
export const hash = (text: string): string => bytesToHex(sha256(text)).slice(0, 32)

/** What a sender's `requestId` is journaled as. That may be any text, and stores take only short, plain ones. */
export const storedIdOf = (requestId: string): string => hash(JSON.stringify(requestId))
