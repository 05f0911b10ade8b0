const textOid = 25

const header = 20

/**
 * A `text[]` parameter in Postgres's binary form, which `pg` sends as it is. Given an array, `pg` escapes every quote of
 * the JSON in it, and the server then has to undo that.
 */
export const textArray = (texts: ReadonlyArray<string>): Buffer => {
  const buffer = Buffer.allocUnsafe(texts.reduce((size, text) => size + 4 + Buffer.byteLength(text), header))
  // One dimension, no nulls, the type, the length and the lower bound.
  let at = [1, 0, textOid, texts.length, 1].reduce((offset, field) => buffer.writeInt32BE(field, offset), 0)
  for (const text of texts) {
    const length = buffer.write(text, at + 4)
    at = buffer.writeInt32BE(length, at) + length
  }
  return buffer
}
