// A local server may answer 200 to a request of which it dropped the start, the images or the tools.
import { ContextOverflow, type Model, ModelRejected } from "@effect-swarm/core"
import { formatCount } from "@effect-swarm/core/internal"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Reply } from "../adapters/target.ts"
import type { Dialect } from "../dialects.ts"
import { CrowdedServer } from "../faults.ts"
import { estimateOf, partsOf, smallestWindow, wasCut, withCount } from "./cuts.ts"
import { type Finding, probe, type Server } from "./probe.ts"

/** A server may be restarted with other settings. */
const findingLasts = 60_000

type Send = (learnt: Partial<Dialect>) => Effect.Effect<Reply, Model.ModelError>

/** What one model has learnt of its server. It asks only once a call is large, or a reply shows a server that tells. */
export class Watch {
  private readonly id: string
  private readonly model: string
  private readonly asking = Effect.unsafeMakeSemaphore(1)
  private readonly turn = Effect.unsafeMakeSemaphore(1)
  private finding: Finding | undefined
  private askedAt = -Infinity
  private crowdedAt = -Infinity

  constructor(id: string, model: string) {
    this.id = id
    this.model = model
  }

  get window(): number {
    return this.finding?.window ?? Infinity
  }

  private learn(server: Server | undefined) {
    if (server === undefined) return Effect.void
    return Effect.gen(this, function* () {
      const now = yield* Clock.currentTimeMillis
      const awaitsLoad = this.finding !== undefined && this.finding.window === undefined
      if (now - this.askedAt < findingLasts && !awaitsLoad) return
      const found = yield* probe(server, this.model)
      if (found) this.finding = { ...found, window: found.window ?? this.finding?.window }
      this.askedAt = now
    }).pipe(this.asking.withPermits(1))
  }

  /** llama.cpp's slots share one window, and it fails every call in flight when they fill it together. */
  private inTurn(call: ReturnType<Send>): ReturnType<Send> {
    const noted = Effect.tapError(call, (error) =>
      Effect.map(Clock.currentTimeMillis, (now) => error instanceof CrowdedServer && (this.crowdedAt = now))
    )
    return Effect.flatMap(Clock.currentTimeMillis, (now) =>
      now - this.crowdedAt < 10 * findingLasts ? this.turn.withPermits(1)(noted) : noted
    )
  }

  private overflow(what: string, { usage, usd }: Pick<Reply, "usage" | "usd"> = {}) {
    const size = this.window < Infinity ? ` of ${formatCount(this.window)} tokens` : ""
    const message = `${this.id} ${what} to fit its window${size}. Give the server a larger one, as with OLLAMA_CONTEXT_LENGTH, or shorten the input.`
    return new ContextOverflow({ message, usage, usd })
  }

  around(send: Send, request: Model.Request, server: Server | undefined, mayCut: boolean): ReturnType<Send> {
    if (!server && !mayCut) return send({})
    return Effect.gen(this, function* () {
      const estimate = estimateOf(request)
      const cuts = () => mayCut && this.finding?.cuts !== false
      // Once whole messages are dropped, the count of the rest may look like any other.
      const isTooLong = () => cuts() && request.messages.length > 1 && estimate > this.window
      if (estimate >= smallestWindow) yield* this.learn(server)
      if (isTooLong()) return yield* this.overflow("would cut the prompt")
      const isBlind = this.finding?.images === false
      const reply = yield* Effect.tapErrorTag(this.inTurn(send(isBlind ? { files: [] } : {})), "ContextOverflow", () =>
        this.learn(server)
      )
      const { usage } = reply
      const size = Math.max(estimate, (usage?.inputTokens ?? 0) + (usage?.outputTokens ?? 0))
      if (reply.isLocal || size >= smallestWindow) yield* this.learn(server)
      if (this.finding?.tools === false && request.tools.length > 0) {
        const message = `${this.id} can't call tools, as its chat template has none. Use another model or template.`
        return yield* new ModelRejected({ message })
      }
      const hasImages = () =>
        partsOf(request.messages).some((part) => part.type === "file" && part.mediaType.startsWith("image/"))
      if (!isBlind && this.finding?.images === false && hasImages())
        return yield* this.around(send, request, server, mayCut)
      if (!cuts()) return reply
      if (isTooLong() || (usage && wasCut(request, estimate, usage, this.window)))
        return yield* this.overflow("cut the prompt", reply)
      return { ...reply, content: withCount(request, estimate, reply) }
    })
  }
}
