import * as Options from "@effect/cli/Options"
import { filled, json, text } from "../Flags.ts"
import { handledBy } from "./Common.ts"

export const doctor = handledBy(() => import("../commands/Doctor.ts"))(
  "doctor",
  {
    model: filled("model").pipe(
      Options.withPseudoName("PROVIDER:MODEL"),
      Options.withDescription("The model to try, such as anthropic:claude-sonnet-4-6.")
    ),
    budget: text(
      "budget",
      "JSON",
      'Where it stops. Defaults to {"usd":0.25,"tokens":40000}, or those tokens without a price.'
    ),
    json
  },
  (_) => _.doctor
)
