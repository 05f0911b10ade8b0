// One direction of a link. Messages become lines of JSON, which travel in numbered slices, one at a time. A slice may
// be delivered any number of times, and each message still arrives once, in order, whatever its size.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"

export const Slice = Schema.Struct({ number: Schema.Number, bytes: Schema.Uint8ArrayFromSelf })
export type Slice = typeof Slice.Type

const sliceSize = 512 * 1024
const newline = 10

/** Lets the fibers that can run have their say, so that what they send shares a slice. */
const settle = Effect.async<void>((resume) => void setImmediate(resume, Effect.void))

export class Sender<Message> {
  private readonly filled = Effect.unsafeMakeLatch()
  private readonly lines: Array<string> = []
  private uncut: Buffer = Buffer.alloc(0)
  private last: Slice = { number: 0, bytes: this.uncut }

  send(message: Message): void {
    this.lines.push(`${JSON.stringify(message)}\n`)
    this.filled.unsafeOpen()
  }

  /** The slice after the one numbered `received`. It waits until there is something to send. */
  after(received: number): Effect.Effect<Slice> {
    return Effect.suspend(() => {
      if (received === this.last.number) this.cut()
      if (received < this.last.number) return Effect.succeed(this.last)
      this.filled.unsafeClose()
      return this.filled.await.pipe(Effect.zipRight(settle), Effect.zipRight(this.after(received)))
    })
  }

  private cut() {
    if (this.uncut.length === 0) {
      let size = 0
      const last = this.lines.findIndex((line) => (size += line.length) >= sliceSize)
      this.uncut = Buffer.from(this.lines.splice(0, last < 0 ? Infinity : last + 1).join(""))
    }
    const bytes = this.uncut.subarray(0, sliceSize)
    this.uncut = this.uncut.subarray(sliceSize)
    this.last = { number: this.last.number + (bytes.length > 0 ? 1 : 0), bytes }
  }
}

export class Receiver<Message> {
  received = 0
  private unfinished: Array<Uint8Array> = []

  /** The messages that the slice completes. One that came before completes none. */
  accept({ bytes, number }: Slice): Array<Message> {
    if (number !== this.received + 1) return []
    this.received = number
    const end = bytes.lastIndexOf(newline)
    if (end < 0) {
      this.unfinished.push(bytes)
      return []
    }
    const text = Buffer.concat([...this.unfinished, bytes.subarray(0, end)]).toString()
    this.unfinished = [bytes.subarray(end + 1)]
    return text.split("\n").map((line) => JSON.parse(line))
  }
}
