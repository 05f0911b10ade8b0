import { Plus } from "lucide-react"
import { useState } from "react"
import type { Definition } from "../../../src/Api.ts"
import { call } from "../data/Api.ts"
import { fromJson, toJson } from "../data/Json.ts"
import { useAccess } from "../data/Queries.ts"
import { navigate, placeOf } from "../data/Route.ts"
import { Dialog } from "../ui/Dialog.tsx"
import { Form, Input, JsonArea, Select, TextArea, type Values } from "../ui/Form.tsx"

interface JsonSchema {
  readonly type?: unknown
  readonly enum?: ReadonlyArray<unknown>
  readonly required?: ReadonlyArray<string>
  readonly properties?: Readonly<Record<string, JsonSchema>>
}

const blanks: Readonly<Record<string, unknown>> = { string: "", number: 0, integer: 0, boolean: false, array: [] }

/** A value of the Schema's shape, to fill in. */
const blankOf = ({ enum: choices, properties, required = [], type }: JsonSchema = {}): unknown =>
  properties
    ? Object.fromEntries(required.map((name) => [name, blankOf(properties[name])]))
    : (choices?.[0] ?? blanks[String(type)] ?? null)

const firstTaskOf = ({ agents: [agent], reducers: [reducer] }: Definition) => {
  const input = (agent ?? reducer)?.input
  return {
    id: "first",
    ...(agent ? { agent: agent.name, prompt: "" } : { reducer: reducer?.name }),
    ...(input && { input: blankOf(input) })
  }
}

const bindingsOf = ({ agents, reducers }: Definition) =>
  Object.entries({ Agents: agents, Reducers: reducers })
    .flatMap(([kind, all]) => (all.length > 0 ? `${kind}: ${all.map(({ name }) => name).join(", ")}.` : []))
    .join(" ")

const tasksIn = (text: string) => {
  const tasks = fromJson(text, "The tasks")
  if (!Array.isArray(tasks)) throw new Error("The tasks must be a list, in square brackets.")
  return tasks
}

const start = async ({ context, kind, name, version }: Definition, { filled, number, text }: Values) => {
  const usd = number("usd")
  const payload = {
    definition: name,
    version,
    scope: text("scope"),
    runId: filled("runId"),
    ...(kind === "colony" ? { goal: text("goal") } : { tasks: tasksIn(text("tasks")) }),
    ...(context && { context: fromJson(text("context"), "The context") }),
    ...(usd !== undefined && { budget: { usd } })
  }
  navigate(placeOf(await call((api) => api.start({ payload }))))
  return "The run has started."
}

const StartForm = ({ close, definitions }: { definitions: ReadonlyArray<Definition>; close: () => void }) => {
  const [index, setIndex] = useState(0)
  const scopes = useAccess()?.scopes
  const definition = definitions[index]
  if (!definition) return null
  return (
    <Form send={(values) => start(definition, values)} submit={{ label: "Start" }} onDone={close}>
      <Select label="Definition" value={index} onChange={({ target }) => setIndex(Number(target.value))}>
        {definitions.map(({ name, version }, each) => (
          <option key={each} value={each}>
            {name} (version {version})
          </option>
        ))}
      </Select>
      {definition.kind === "colony" ? (
        <TextArea label="Goal" name="goal" rows={5} required />
      ) : (
        <JsonArea
          key={`tasks ${index}`}
          label="Tasks"
          name="tasks"
          rows={9}
          hint={bindingsOf(definition)}
          defaultValue={toJson([firstTaskOf(definition)])}
        />
      )}
      {definition.context && (
        <JsonArea key={index} label="Context" name="context" defaultValue={toJson(blankOf(definition.context))} />
      )}
      <div className="fields">
        <Input label="Scope" name="scope" defaultValue={scopes === "all" ? "default" : scopes?.[0]} required />
        <Input label="Run id" name="runId" placeholder="Generated" />
        <Input label="Budget in dollars" name="usd" type="number" min={0} step="any" placeholder="As defined" />
      </div>
    </Form>
  )
}

export const Start = ({ definitions }: { definitions: ReadonlyArray<Definition> }) => (
  <Dialog opener={{ label: "New run", icon: Plus, look: "primary" }} title="Start a run">
    {(close) => <StartForm definitions={definitions} close={close} />}
  </Dialog>
)
