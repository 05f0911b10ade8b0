import { Colony } from "@effect-swarm/colony"
import * as Effect from "effect/Effect"
import * as Colonies from "../Colonies.ts"
import * as Screen from "../Screen.ts"
import { actOn, type Sender } from "./Acting.ts"
import { refuse, requiredKey, type RunInput, targetOf, withRuns } from "./Common.ts"

type Input = RunInput & Sender

export const message = (input: Input & { readonly words: ReadonlyArray<string> }) =>
  Effect.gen(function* () {
    const { key, words } = yield* targetOf(input)
    const [agent, ...rest] = words
    const text = rest.join(" ")
    if (agent === undefined || text.trim() === "") {
      return yield* refuse('Give the run, the agent and the text, as in: message RUN root "Wrap up now."')
    }
    yield* actOn(input, key, (runs) =>
      Effect.map(runs.message(key, agent, text, { by: input.by }), ({ status }) => ({
        status,
        text: `${agent} gets the message before its next step.`
      }))
    )
  })

const change = (input: Input, settings: Colony.Settings, text: string) =>
  Effect.gen(function* () {
    const key = yield* requiredKey(input)
    const request = yield* Colonies.requestFor(settings)
    yield* actOn(input, key, (runs) =>
      Colonies.insistOn(key).pipe(
        Effect.zipRight(runs.request(key, request, { by: input.by })),
        Effect.map(({ status }) => ({ status, text }))
      )
    )
  })

export const configure = (input: Input & Colonies.SettingFlags) =>
  Effect.gen(function* () {
    const changes = yield* Colonies.settingsOf(input)
    if (Object.values(changes).some((value) => value !== undefined)) {
      return yield* change(input, changes, "The colony has the new settings.")
    }
    const key = yield* requiredKey(input)
    const { settings } = yield* withRuns(input, (runs) =>
      Effect.zipRight(Colonies.insistOn(key), Colony.snapshot(runs, key))
    )
    yield* Screen.report(input.json, settings, Colonies.describeSettings(settings))
  })

export const pause = (input: Input) =>
  change(input, { paused: true }, 'The colony is paused. Turns in flight finish, and no other begins until "unpause".')

export const unpause = (input: Input) => change(input, { paused: false }, "The colony is no longer paused.")

export const cancel = (input: Input) =>
  Effect.flatMap(requiredKey(input), (key) =>
    actOn(input, key, (runs) =>
      Effect.map(runs.cancel(key, { by: input.by }), ({ status }) => ({ status, text: `Cancelled run ${key.runId}.` }))
    )
  )
