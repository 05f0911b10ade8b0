import type { TaskRunner } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { type Client, LinkClosed, type Handshake } from "../wire/RunnerRpc.ts"
import { type FromAttempt, protocol, type ToDriver, type ToRunner } from "../wire/Messages.ts"
import { withoutTelemetry } from "../wire/Network.ts"
import { Receiver, Sender } from "../wire/Transport.ts"

/** What the owner of a link is told. */
export interface Watcher {
  readonly onSlot: () => void
  readonly onLeaving: () => void
}

/** Tries a call until it is answered, or the runner has been silent for `timeout`. */
export const callWithRetry = <A, E>(call: Effect.Effect<A, E>, timeout: number): Effect.Effect<A, unknown> =>
  call.pipe(
    Effect.catchAllCause((cause) => Effect.fail(cause._tag === "Fail" ? cause.error : cause)),
    Effect.retry({ until: (error) => error instanceof LinkClosed, schedule: Schedule.spaced(25) }),
    Effect.disconnect,
    Effect.timeout(timeout),
    withoutTelemetry
  )

/** This process's connection to one runner, which all its drivers share. Once it is closed, it stays so. */
export class Link {
  readonly handshake: Handshake
  /** The slots that this process has reserved or filled. */
  taken = 0
  private state: "open" | "leaving" | "closed" = "open"
  private slots: number
  private offered = 0
  private readonly watcher: Watcher
  private readonly sender = new Sender<ToRunner>()
  private readonly receiver = new Receiver<ToDriver>()
  private readonly listeners = new Map<number, (message: FromAttempt) => void>()
  private readonly finished = Effect.unsafeMakeLatch()

  constructor(handshake: Handshake, watcher: Watcher) {
    this.handshake = handshake
    this.slots = handshake.slots
    this.watcher = watcher
  }

  get isOpen(): boolean {
    return this.state === "open"
  }

  get free(): number {
    return this.slots - this.taken
  }

  /** The place of the definition among the runner's, or -1 unless it has this very version of it and of the binding. */
  hostFor({ definition, version }: TaskRunner.Code, binding: TaskRunner.Code["bindings"][number]): number {
    if (this.handshake.protocol !== protocol) return -1
    return this.handshake.codes.findIndex(
      (code) =>
        code.definition === definition &&
        code.version === version &&
        code.bindings.some(({ name, version }) => name === binding.name && version === binding.version)
    )
  }

  send(message: ToRunner): void {
    if (this.state !== "closed") this.sender.send(message)
  }

  /** Numbers an attempt. Its listener's last message is an `End`, even if the runner is lost. */
  listen(listener: (message: FromAttempt) => void): number {
    this.listeners.set(++this.offered, listener)
    return this.offered
  }

  release(): void {
    this.taken--
    if (this.isOpen) this.watcher.onSlot()
    else if (this.taken === 0) this.finished.unsafeOpen()
  }

  private receive(message: ToDriver) {
    if (message._tag === "Room") {
      this.slots = message.slots
      this.watcher.onSlot()
    } else if (message._tag === "Leaving") {
      this.state = "leaving"
      this.watcher.onLeaving()
      if (this.taken === 0) this.finished.unsafeOpen()
    } else {
      const listener = this.listeners.get(message.id)
      if (message._tag === "End") this.listeners.delete(message.id)
      listener?.(message)
    }
  }

  private close() {
    this.state = "closed"
    for (const id of this.listeners.keys()) this.receive({ _tag: "End", id, outcome: "stopped" })
  }

  /** Carries messages both ways until the runner has drained. It fails if the runner is lost. */
  run(client: Client, timeout: number): Effect.Effect<void, unknown> {
    const { link } = this.handshake
    let sent = 0
    const push = Effect.suspend(() => this.sender.after(sent)).pipe(
      Effect.tap((slice) => callWithRetry(client.Push({ link, slice }), timeout)),
      Effect.map(({ number }) => (sent = number))
    )
    const pull = Effect.suspend(() =>
      callWithRetry(client.Pull({ link, received: this.receiver.received }), timeout)
    ).pipe(Effect.map((slice) => slice && this.receiver.accept(slice).forEach((message) => this.receive(message))))
    return Effect.forever(push).pipe(
      Effect.raceFirst(Effect.forever(pull)),
      Effect.raceFirst(this.finished.await),
      Effect.ensuring(Effect.sync(() => this.close()))
    )
  }
}
