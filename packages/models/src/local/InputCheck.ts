// A local server may answer 200 to a request of which it dropped the start, the images or the tools.
import { ContextOverflow, type Model, ModelRejected } from "@effect-swarm/core"
import { formatCount } from "@effect-swarm/core/internal"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Reply } from "../adapters/Target.ts"
import { type Dialect, reads } from "../Dialects.ts"
import { CrowdedServer } from "../Faults.ts"
import { type Prompt, promptOf, smallestWindow, suspectedWindow, wasCut, withCount } from "./Truncation.ts"
import { countFor, type Finding, probe, type Server } from "./Probe.ts"

/** A server may be restarted with other settings. */
const findingLasts = 60_000

/** `files` are the media types that the server says it reads. */
type Send = (files?: Dialect["files"]) => Effect.Effect<Reply, Model.ModelError>

/** What one model has learnt of its server. It asks only once a call is large or has a file, or a reply shows a server that tells. */
export class InputCheck {
  private readonly id: string
  private readonly model: string
  private readonly asking = Effect.unsafeMakeSemaphore(1)
  private readonly turn = Effect.unsafeMakeSemaphore(1)
  private finding: Finding | undefined
  private askedAt = -Infinity
  private crowdedAt = -Infinity
  private measured = Infinity
  /** The longest prompt that it was tried with, to measure its window. */
  private tried = 0

  constructor(id: string, model: string) {
    this.id = id
    this.model = model
  }

  get window(): number {
    return this.finding?.window ?? this.measured
  }

  /** Asks the server, one call at a time, if there is still a question by then. */
  private askIf<A>(question: () => Effect.Effect<A> | undefined): Effect.Effect<A | void> {
    return this.asking.withPermits(1)(Effect.suspend((): Effect.Effect<A | void> => question() ?? Effect.void))
  }

  private learn(server: Server | undefined, clock: Clock.Clock) {
    return this.askIf(() => {
      const now = clock.unsafeCurrentTimeMillis()
      const awaitsLoad = this.finding !== undefined && this.finding.window === undefined
      if (server === undefined || (now - this.askedAt < findingLasts && !awaitsLoad)) return undefined
      return Effect.map(probe(server, this.model), (found) => {
        if (found) this.finding = { ...found, window: found.window ?? this.finding?.window }
        this.askedAt = now
      })
    })
  }

  /** Where a server that may have cut a prompt doesn't tell its window, a longer prompt shows it. Gives the tokens used. */
  private measure(server: Server, prompt: Prompt, { isLocal, usage }: Reply) {
    const { estimate } = prompt
    return this.askIf(() => {
      if (!usage || this.window < Infinity || estimate < smallestWindow) return undefined
      const doubted = isLocal ? Math.max(estimate, usage.inputTokens) : suspectedWindow(prompt, usage.inputTokens)
      if (doubted === undefined || doubted < this.tried) return undefined
      const size = Math.ceil(doubted * (isLocal ? 2 : 1.25))
      return Effect.map(countFor(server, this.model, size), (counted = 0) => {
        this.tried = size
        if (counted >= Math.max(smallestWindow, usage.inputTokens) && counted < size) this.measured = counted
        return counted
      })
    })
  }

  /** llama.cpp's slots share one window, and it fails every call in flight when they fill it together. */
  private inTurn(call: ReturnType<Send>, clock: Clock.Clock): ReturnType<Send> {
    const noted = Effect.catchAll(call, (error) => {
      if (error instanceof CrowdedServer) this.crowdedAt = clock.unsafeCurrentTimeMillis()
      return Effect.fail(error)
    })
    const isCrowded = clock.unsafeCurrentTimeMillis() - this.crowdedAt < 10 * findingLasts
    return isCrowded ? this.turn.withPermits(1)(noted) : noted
  }

  private overflow(what: string, { usage, usd }: Pick<Reply, "usage" | "usd"> = {}) {
    const size = this.window < Infinity ? ` of ${formatCount(this.window)} tokens` : ""
    const message = `${this.id} ${what} to fit its window${size}. Give the server a larger one, as with OLLAMA_CONTEXT_LENGTH, or shorten the input.`
    return new ContextOverflow({ message, usage, usd })
  }

  /** `dialect` is what the server is taken to speak, until it says otherwise. */
  around(
    send: Send,
    request: Model.Request,
    server: Server | undefined,
    dialect: Pick<Dialect, "files" | "cutsPrompts">
  ): ReturnType<Send> {
    if (!server && !dialect.cutsPrompts) return send()
    return Effect.gen(this, function* () {
      const clock = yield* Effect.clock
      const prompt = promptOf(request)
      const { estimate } = prompt
      const cuts = () => dialect.cutsPrompts && this.finding?.cuts !== false
      // Once whole messages are dropped, the count of the rest may look like any other.
      const isTooLong = () => cuts() && request.messages.length > 1 && estimate > this.window
      if (estimate >= smallestWindow || prompt.hasFile) yield* this.learn(server, clock)
      if (isTooLong()) return yield* this.overflow("would cut the prompt")
      const files = this.finding?.files?.filter((type) => reads(dialect, type))
      const reply = yield* Effect.tapErrorTag(this.inTurn(send(files), clock), "ContextOverflow", () =>
        this.learn(server, clock)
      )
      const { usage } = reply
      const size = Math.max(estimate, (usage?.inputTokens ?? 0) + (usage?.outputTokens ?? 0))
      if (reply.isLocal || size >= smallestWindow) yield* this.learn(server, clock)
      if (this.finding?.tools === false && request.tools.length > 0) {
        const message = `${this.id} can't call tools, as its chat template has none. Use another model or template.`
        return yield* new ModelRejected({ message })
      }
      if (!cuts()) return reply
      const used = (server && (yield* this.measure(server, prompt, reply))) ?? 0
      const billed = usage ? { ...reply, usage: { ...usage, inputTokens: usage.inputTokens + used } } : reply
      if (isTooLong() || (usage && wasCut(prompt, usage, this.window)))
        return yield* this.overflow("cut the prompt", billed)
      return { ...billed, content: withCount(prompt, reply) }
    })
  }
}
