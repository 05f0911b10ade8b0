import type { ColonyState } from "@effect-swarm/colony"
import * as Record from "effect/Record"
import { about, call } from "../data/Api.ts"
import { useScene } from "../run/Scene.ts"
import { Form, Input, Select, TextArea, told, type Values } from "../ui/Form.tsx"

export const tiers = ["heavy", "standard", "light"] as const

const byTier = <A,>(pick: (tier: ColonyState.Tier) => A) => Object.fromEntries(tiers.map((tier) => [tier, pick(tier)]))

const numbers = [
  { name: "maxAgents", label: "Most agents", unit: 1 },
  { name: "maxTotalTurns", label: "Most turns", unit: 1 },
  { name: "pinSlots", label: "Pin slots", unit: 1 },
  { name: "turnDelay", label: "Turn delay (s)", unit: 1000 },
  { name: "claimTtl", label: "Claim lifetime (s)", unit: 1000 }
] as const

/** Only what the user changed is sent, so that it undoes nobody else's change. */
const changesIn = ({ filled, number, text }: Values, now: ColonyState.Settings) => {
  const before: Readonly<Record<string, unknown>> = {
    ...now,
    tiers: byTier((tier) => now.tiers[tier] ?? null),
    tierWeights: byTier((tier) => now.tierWeights[tier])
  }
  const after: Readonly<Record<string, unknown>> = {
    ...Object.fromEntries(numbers.map(({ name, unit }) => [name, (number(name) ?? 0) * unit])),
    generatedNames: filled("generatedNames") !== undefined,
    protocolAppendix: text("protocolAppendix"),
    tiers: byTier((tier) => filled(`${tier} model`) ?? null),
    tierWeights: byTier((tier) => number(`${tier} weight`))
  }
  return Record.filter(after, (value, name) => JSON.stringify(value) !== JSON.stringify(before[name]))
}

export const Settings = ({ colony: { models, settings } }: { colony: ColonyState.ColonyState }) => {
  const { canSteer, head } = useScene()
  const send = async (values: Values) => {
    const changes = changesIn(values, settings)
    if (Object.keys(changes).length === 0) return "Nothing was changed."
    return told("The settings are in force.")(
      await call((api) => api.configure({ ...about(head), payload: { settings: changes } }))
    )
  }
  return (
    <section className="card padded" aria-label="Settings">
      <h2>Settings</h2>
      <fieldset disabled={!canSteer}>
        <Form send={send} submit={{ label: "Apply" }}>
          {/* A field's key is its value in the journal, so it starts over when that changes. */}
          <div className="fields">
            {numbers.map(({ label, name, unit }) => (
              <Input
                key={name + settings[name]}
                label={label}
                name={name}
                type="number"
                min={0}
                step={1 / unit}
                defaultValue={settings[name] / unit}
                required
              />
            ))}
          </div>
          <div key={JSON.stringify([settings.tiers, settings.tierWeights])} className="fields thirds">
            {tiers.map((tier) => (
              <Select
                key={tier}
                label={`${tier} model`}
                name={`${tier} model`}
                defaultValue={settings.tiers[tier] ?? ""}
              >
                <option value="">The default</option>
                {models.map(({ name, retired }) => (
                  <option key={name} value={name}>
                    {retired ? `${name} (retired)` : name}
                  </option>
                ))}
              </Select>
            ))}
            {tiers.map((tier) => (
              <Input
                key={`${tier} weight`}
                label={`${tier} weight`}
                name={`${tier} weight`}
                type="number"
                min={0}
                step="any"
                defaultValue={settings.tierWeights[tier]}
              />
            ))}
          </div>
          <TextArea
            key={`appendix ${settings.protocolAppendix}`}
            label="Protocol appendix"
            name="protocolAppendix"
            rows={2}
            hint="It follows the protocol in every agent's instructions."
            defaultValue={settings.protocolAppendix}
          />
          <Input
            key={String(settings.generatedNames)}
            label="Generate the names of spawned agents"
            name="generatedNames"
            type="checkbox"
            defaultChecked={settings.generatedNames}
          />
        </Form>
      </fieldset>
    </section>
  )
}
