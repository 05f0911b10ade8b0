import type * as Schedule from "effect/Schedule"
import type { ModelError } from "../domain/ModelErrors.ts"
import type { Model } from "./Model.ts"

/** When a model's failed call is tried again. */
export const scheduleOf = ({ retry }: Pick<Model, "retry">): Schedule.Schedule<unknown, ModelError> | undefined => retry
