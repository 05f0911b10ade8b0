import { createHash } from "node:crypto"

/** A whole number from `least` to `most` that looks random, and is the same for the same name. */
export const varied = (name: string, least: number, most: number): number =>
  least + (createHash("sha256").update(name).digest().readUInt32BE() % (most - least + 1))
