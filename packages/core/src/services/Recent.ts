const generationSize = 2 * 1024 * 1024
const entrySize = 64

/** The few megabytes of texts that were kept last, each under its event's sequence. */
export class Recent {
  private newer = new Map<number, string>()
  private older = new Map<number, string>()
  private size = 0

  keep(sequence: number, text: string): void {
    if (text.length > generationSize) return
    if (this.size > generationSize) {
      this.older = this.newer
      this.newer = new Map()
      this.size = 0
    }
    this.newer.set(sequence, text)
    this.size += text.length + entrySize
  }

  readonly get = (sequence: number): string | undefined => this.newer.get(sequence) ?? this.older.get(sequence)
}
