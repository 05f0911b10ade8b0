// No table can tell whether some server's model reads images, or whether a provider takes a given file or Schema.
import type { Model } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Reply, Target } from "./adapters/Target.ts"

type Send = (hasRefused: Target["hasRefused"]) => Effect.Effect<Reply, Model.ModelError>

const isRejection = (error: Model.ModelError) => error._tag === "ModelRejected" && !error.outOfCredit

/** What may be left out of a request, the least first. The task's own files are never among it. */
const choicesOf = (files: ReadonlyArray<Model.FilePart>, schema: ReadonlyArray<object>) => {
  const documents = files.filter(({ mediaType }) => !mediaType.startsWith("image/"))
  const choices: ReadonlyArray<readonly [string, ReadonlyArray<object>, boolean]> = [
    ["the documents that tools returned", documents, documents.length < files.length],
    ["the files that tools returned", files, true],
    ["the answer's Schema", schema, true],
    ["the answer's Schema and the files that tools returned", [...files, ...schema], files.length * schema.length > 0]
  ]
  return choices.filter(([, things, isNew]) => isNew && things.length > 0)
}

/**
 * Sends a request that was rejected again, without what the agent can do without. A rejected request costs nothing. What
 * had to go stays out of this model's later requests.
 */
export const withOmissions = (id: string) => {
  const refused = new WeakSet<object>()
  const sendLess = Effect.fnUntraced(function* (
    { outputSchema }: Model.Request,
    send: Send,
    used: ReadonlySet<object>,
    rejection: Model.ModelError
  ) {
    const files = [...used].filter((thing): thing is Model.FilePart => thing !== outputSchema)
    for (const [what, things] of choicesOf(files, outputSchema && used.has(outputSchema) ? [outputSchema] : [])) {
      const result = yield* Effect.either(send((thing) => refused.has(thing) || things.includes(thing)))
      if (Either.isLeft(result) && isRejection(result.left)) continue
      if (Either.isRight(result)) {
        for (const thing of things) refused.add(thing)
        yield* Effect.logWarning(`${id} took a request only without ${what}. Its dialect option can say so beforehand.`)
      }
      return yield* result
    }
    return yield* Effect.fail(rejection)
  })
  return (request: Model.Request, send: Send): ReturnType<Send> => {
    // Only what the request was built with can be to blame.
    const used = new Set<object>()
    return Effect.catchAll(
      send((thing) => refused.has(thing) || !used.add(thing)),
      (error) => (isRejection(error) ? sendLess(request, send, used, error) : Effect.fail(error))
    )
  }
}
