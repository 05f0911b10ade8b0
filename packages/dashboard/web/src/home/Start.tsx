import * as Predicate from "effect/Predicate"
import { Plus } from "lucide-react"
import type { Definition } from "../../../src/Api.ts"
import { call } from "../data/Api.ts"
import { fromJson, toJson } from "../data/Json.ts"
import { navigate, placeOf } from "../data/Route.ts"
import { useAccess } from "../data/Session.ts"
import { usd } from "../model/Format.ts"
import { labelsIn } from "../model/Labels.ts"
import { Dialog } from "../ui/Dialog.tsx"
import { Input, JsonArea, Select, TextArea, useField } from "../ui/Fields.tsx"
import { Form, type Send, type Values } from "../ui/Form.tsx"
import { Subject } from "../ui/Subject.tsx"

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

/** It has no id, so that nobody starts it as it is. */
const firstTaskOf = ({ agents: [agent], reducers: [reducer] }: Definition) => {
  const input = (agent ?? reducer)?.input
  return {
    id: "",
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
  const isBlank = (field: string) => (task: unknown) =>
    Predicate.isRecord(task) && typeof task[field] === "string" && task[field].trim() === ""
  const blank = ["id", "prompt"].find((field) => tasks.some(isBlank(field)))
  if (blank) throw new Error(`Fill in the ${blank} of each task.`)
  return tasks
}

const start =
  ({ context, kind, name, preset, version }: Definition): Send<Values> =>
  async ({ number, requestId, text, trimmed }) => {
    const dollars = number("usd")
    const payload = {
      definition: name,
      version,
      scope: text("scope").trim(),
      runId: trimmed("runId"),
      ...(kind === "colony" ? { goal: text("goal") } : { tasks: tasksIn(text("tasks")) }),
      ...((context ?? preset?.context) !== undefined && { context: fromJson(text("context"), "The context") }),
      ...(dollars !== undefined && { budget: { usd: dollars } }),
      labels: labelsIn(text("labels")),
      requestId
    }
    navigate(placeOf(await call((api) => api.start({ payload }))))
    return "The run has started."
  }

const nameOf = ({ name, version }: Definition) => `${name} (version ${version})`

const StartForm = ({ close, definitions }: { definitions: ReadonlyArray<Definition>; close: () => void }) => {
  const names = definitions.map(nameOf)
  const [chosen] = useField("definition", names[0])
  const scopes = useAccess()?.scopes
  const definition = definitions[Math.max(0, names.indexOf(chosen))]
  if (!definition) return null
  const { budget, context, kind, preset } = definition
  return (
    <div className="form">
      <Select label="Definition" name="definition" initial={names[0]}>
        {names.map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </Select>
      <Form send={start(definition)} submit={{ label: "Start" }} close={close}>
        <Subject name={nameOf(definition)}>
          {kind === "colony" ? (
            <TextArea label="Goal" name="goal" rows={5} initial={preset?.goal} required />
          ) : (
            <JsonArea
              label="Tasks"
              name="tasks"
              rows={9}
              hint={bindingsOf(definition)}
              initial={toJson(preset?.tasks ?? [firstTaskOf(definition)])}
            />
          )}
          {(context ?? preset?.context) !== undefined && (
            <JsonArea label="Context" name="context" initial={toJson(preset?.context ?? blankOf(context))} />
          )}
        </Subject>
        <div className="fields">
          <Input label="Scope" name="scope" initial={scopes === "all" ? "default" : scopes?.[0]} required />
          <Input label="Run id" name="runId" placeholder="Generated" />
          <Input
            label="Budget in dollars"
            name="usd"
            type="number"
            min={0}
            step="any"
            hint={
              budget.usd === undefined
                ? "The definition sets none."
                : `The definition's is ${usd(budget.usd)}, and the most.`
            }
          />
        </div>
        <TextArea label="Labels" name="labels" rows={2} hint="One on each line, as name=value." />
      </Form>
    </div>
  )
}

export const Start = ({ definitions }: { definitions: ReadonlyArray<Definition> }) => (
  <Dialog opener={{ label: "New run", icon: Plus, look: "primary" }} title="Start a run">
    {(close) => <StartForm definitions={definitions} close={close} />}
  </Dialog>
)
