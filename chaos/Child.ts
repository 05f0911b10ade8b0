import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { fork } from "node:child_process"

/** A worker process. It sends one message when it is ready, and must end when its parent goes. */
export interface Child {
  readonly ready: Effect.Effect<void>
  /** The exit code, or the signal that ended it. */
  readonly exit: Effect.Effect<number | string>
  readonly signal: (signal: NodeJS.Signals) => Effect.Effect<void>
  readonly tell: (message: object) => Effect.Effect<void>
  readonly wasAskedToStop: () => boolean
  /** The last of what it printed. */
  readonly output: () => string
}

const fromSource = ["--conditions=effect-swarm-source", "--import", "tsx"]

/** Runs a script, and kills it when the scope closes. */
export const spawn = (script: URL, args: ReadonlyArray<string>, execArgv = fromSource) =>
  Effect.acquireRelease(
    Effect.gen(function* () {
      const ready = yield* Deferred.make<void>()
      const exit = yield* Deferred.make<number | string>()
      // In a group of its own, it gets no Ctrl-C from the terminal.
      const child = fork(script, args, { execArgv, cwd: new URL("..", import.meta.url), silent: true, detached: true })
      let [output, askedToStop] = ["", false]
      for (const stream of [child.stdout, child.stderr]) {
        stream?.on("data", (text) => (output = `${output}${text}`.slice(-4000)))
      }
      child.once("message", () => Deferred.unsafeDone(ready, Effect.void))
      child.once("close", (code, signal) => {
        Deferred.unsafeDone(ready, Effect.dieMessage(`A worker ended as it started:\n${output}`))
        Deferred.unsafeDone(exit, Effect.succeed(code ?? String(signal)))
      })
      const handle: Child = {
        ready,
        exit,
        signal: (signal) =>
          Effect.sync(() => {
            askedToStop ||= signal === "SIGTERM"
            child.kill(signal)
          }),
        wasAskedToStop: () => askedToStop,
        tell: (message) => Effect.sync(() => void child.send(message, () => {})),
        output: () => output
      }
      return handle
    }),
    (child) => Effect.zipRight(child.signal("SIGKILL"), child.exit)
  )

/** For the child to run when it is ready. */
export const announce: Effect.Effect<void> = Effect.sync(() => {
  process.send?.("ready")
})

export const dieWithParent = (): void => {
  process.once("disconnect", () => process.exit(1))
  process.channel?.unref()
}
