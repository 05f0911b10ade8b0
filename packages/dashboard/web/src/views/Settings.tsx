import type { ColonyState } from "@effect-swarm/colony"
import { about } from "../data/Api.ts"
import { plural } from "../model/Format.ts"
import { useScene } from "../run/Scene.ts"
import { Checkbox, Input, Select, TextArea } from "../ui/Fields.tsx"
import { Form, type Send, type Values } from "../ui/Form.tsx"
import { useEver } from "../ui/UseKept.ts"

export const tiers = ["heavy", "standard", "light"] as const

const numbers = [
  { name: "maxAgents", label: "Most agents", unit: 1 },
  { name: "maxTotalTurns", label: "Most turns", unit: 1 },
  { name: "pinSlots", label: "Pin slots", unit: 1 },
  { name: "turnDelay", label: "Turn delay (s)", unit: 1000 },
  { name: "claimTtl", label: "Claim lifetime (s)", unit: 1000 }
] as const

/** Only what the user changed is sent, so that it undoes nobody else's change. */
const changesIn = ({ isChanged, number, text, trimmed }: Values) => {
  const ifChanged = (name: string, value: unknown) => (isChanged(name) ? [[name, value]] : [])
  const byTier = (name: string, field: string, read: (name: string) => unknown) =>
    tiers.some((tier) => isChanged(`${tier} ${field}`))
      ? [[name, Object.fromEntries(tiers.map((tier) => [tier, read(`${tier} ${field}`)]))]]
      : []
  return [
    ...numbers.flatMap(({ name, unit }) => ifChanged(name, Math.round((number(name) ?? 0) * unit))),
    ...ifChanged("generatedNames", text("generatedNames") !== ""),
    ...ifChanged("protocolAppendix", text("protocolAppendix")),
    ...byTier("tiers", "model", (name) => trimmed(name) ?? null),
    ...byTier("tierWeights", "weight", number)
  ]
}

const endingIn = ({ settings, turns }: ColonyState.ColonyState, most = settings.maxTotalTurns) => {
  if (most >= settings.maxTotalTurns) return undefined
  const when = most <= turns ? "at once" : `after ${plural(most - turns, "more turn")}`
  return `The colony has used ${plural(turns, "turn")}, so it would end for good ${when}. To hold it, pause it instead.`
}

export const Settings = ({ colony }: { colony: ColonyState.ColonyState }) => {
  const { canSteer, head, obstacle } = useScene()
  const { models, settings } = colony
  const send: Send<Values> = async (given) => {
    const changes = changesIn(given)
    if (changes.length === 0) throw new Error("Nothing was changed, so nothing was sent.")
    const payload = { settings: Object.fromEntries(changes), requestId: given.requestId }
    await given.outcomeOf(head, (api) => api.configure({ ...about(head), payload }))
    return "The settings are in force."
  }
  const isOpen = useEver(canSteer)
  return (
    <section className="card padded" aria-label="Settings">
      <h2>Settings</h2>
      <fieldset disabled={!isOpen}>
        <Form
          send={send}
          submit={{ label: "Apply" }}
          obstacle={isOpen ? obstacle : undefined}
          warn={({ number }) => endingIn(colony, number("maxTotalTurns"))}
        >
          <div className="fields">
            {numbers.map(({ label, name, unit }) => (
              <Input
                key={name}
                label={label}
                name={name}
                type="number"
                min={0}
                step={unit === 1 ? 1 : "any"}
                initial={String(settings[name] / unit)}
                required
              />
            ))}
          </div>
          <div className="fields thirds">
            {tiers.map((tier) => (
              <Select key={tier} label={`${tier} model`} name={`${tier} model`} initial={settings.tiers[tier] ?? ""}>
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
                initial={settings.tierWeights[tier]?.toString()}
              />
            ))}
          </div>
          <TextArea
            label="Protocol appendix"
            name="protocolAppendix"
            rows={2}
            hint="It follows the protocol in every agent's instructions."
            initial={settings.protocolAppendix}
          />
          <Checkbox
            label="Generate the names of spawned agents"
            name="generatedNames"
            initial={settings.generatedNames}
          />
        </Form>
      </fieldset>
    </section>
  )
}
