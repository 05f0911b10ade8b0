import { createHash, type Hash } from "node:crypto"

/** A running digest of a request's pieces. */
export class Digest {
  private readonly hash: Hash

  constructor(before?: Digest) {
    this.hash = before?.hash.copy() ?? createHash("sha256")
  }

  add(piece: unknown): this {
    const json = JSON.stringify(piece, (_, value) => {
      if (!(value instanceof Uint8Array)) return value
      this.hash.update(value)
      return value.length
    })
    this.hash.update(json)
    return this
  }

  get value(): string {
    return this.hash.copy().digest("base64url").slice(0, 22)
  }
}
