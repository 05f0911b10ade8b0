import * as Predicate from "effect/Predicate"
import { InvalidInput } from "../domain/RunErrors.ts"
import { generate, type Model, type Reply, type Request } from "../ports/Model.ts"
import { memoize } from "../values/Memoize.ts"
import { toPromise } from "./Resources.ts"

const requireModel = (model: unknown, caller: string) => {
  if (Predicate.hasProperty(model, "generate")) return
  throw new InvalidInput({ message: `${caller} takes a Model, as Models.make gives, and no layer or id.` })
}

/** Makes one request, however the model is written. It rejects with a `ModelError`, or with the signal's reason. */
export const callModel = async (
  model: Model,
  request: Partial<Request> & Pick<Request, "messages">,
  options: { readonly signal?: AbortSignal | undefined } = {}
): Promise<Reply> => {
  requireModel(model, "callModel")
  const whole = { instructions: "", tools: [], providerTools: [], maxOutputTokens: model.maxOutputTokens, ...request }
  return toPromise(generate(model, whole), options.signal)
}

/** Answers a request in place of `model`, which it may call with `callModel`. */
export type ModelWrapper = (
  model: Model,
  request: Request,
  options: { readonly signal: AbortSignal }
) => PromiseLike<Reply> | Reply

/**
 * The same model, with each try made by `wrapper`. For a fallback, that is each try on each of its models. A copy made
 * by spreading would lack a window that is learnt later, and a fallback's would never have its `generate` called.
 */
export const wrapModel = (given: Model, wrapper: ModelWrapper): Model => {
  requireModel(given, "wrapModel")
  if (!Predicate.isFunction(wrapper)) throw new InvalidInput({ message: "wrapModel needs a function after the model." })
  const wrap: (model: Model) => Model = memoize((model: Model) => {
    const route = model.route?.bind(model)
    return {
      id: model.id,
      provider: model.provider,
      maxOutputTokens: model.maxOutputTokens,
      minOutputTokens: model.minOutputTokens,
      pageTokens: model.pageTokens,
      get contextWindow() {
        return model.contextWindow
      },
      price: model.price?.bind(model),
      get manifest() {
        return model.manifest
      },
      retry: model.retry,
      route: route && ((call, failuresOf) => route((each) => call(wrap(each)), failuresOf)),
      rateLimit: model.rateLimit,
      address: model.address?.bind(model),
      generate: (request, options) => wrapper(model, request, options)
    } satisfies Model & Record<keyof Model, unknown>
  })
  return wrap(given)
}
