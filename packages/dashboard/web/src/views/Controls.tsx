import { UserPlus } from "lucide-react"
import { about, call } from "../data/Api.ts"
import { cost, count } from "../model/Format.ts"
import { hasEnded, isAgent } from "../model/Tasks.ts"
import { useScene } from "../run/Scene.ts"
import { MessageBox } from "../task/MessageBox.tsx"
import { Ask } from "../ui/Dialog.tsx"
import { Input, Select, TextArea, told, type Values } from "../ui/Form.tsx"
import { Limits } from "./Limits.tsx"
import { Settings, tiers } from "./Settings.tsx"

const AddAgent = () => {
  const { head } = useScene()
  const send = async ({ filled, text }: Values) => {
    const tier = tiers.find((each) => each === text("tier"))
    const payload = { name: filled("name"), role: text("role"), prompt: text("prompt"), tier }
    const outcome = await call((api) => api.spawn({ ...about(head), payload }))
    return told(`${outcome.name} has joined.`)(outcome)
  }
  return (
    <Ask
      opener={{ look: "small", label: "Add an agent", icon: UserPlus }}
      title="Add an agent"
      submit={{ label: "Add it" }}
      send={send}
    >
      <div className="fields">
        <Input label="Role" name="role" required />
        <Input label="Name" name="name" placeholder="Generated" />
        <Select label="Tier" name="tier">
          {["default", ...tiers].map((tier) => (
            <option key={tier}>{tier}</option>
          ))}
        </Select>
      </div>
      <TextArea label="Prompt" name="prompt" rows={5} hint="It knows nothing but this." required />
    </Ask>
  )
}

const Messages = () => {
  const { canSteer, colony, tasks } = useScene()
  const agents = [...tasks.values()].filter((task) => isAgent(task) && !hasEnded(task.status)).slice(0, 500)
  if (!canSteer || agents.length === 0) return null
  return (
    <section className="card padded" aria-label="Message an agent">
      <div className="heading">
        <h2>Message an agent</h2>
        {colony && <AddAgent />}
      </div>
      <MessageBox>
        <Select label="Agent" name="to">
          {agents.map(({ id }) => (
            <option key={id} value={id}>
              {id}
            </option>
          ))}
        </Select>
      </MessageBox>
    </section>
  )
}

const Models = () => {
  const usages = Object.entries(useScene().run.usageByModel())
  if (usages.length === 0) return null
  return (
    <section className="card padded" aria-label="Spend by model">
      <h2>Spend by model</h2>
      <table className="figures">
        <thead>
          <tr>
            {["Model", "Calls", "Tokens in", "Tokens out", "Cost"].map((name) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {usages.map(([model, usage]) => (
            <tr key={model}>
              <td>{model}</td>
              <td>{count(usage.modelCalls)}</td>
              <td>{count(usage.inputTokens)}</td>
              <td>{count(usage.outputTokens)}</td>
              <td>{cost(usage)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  )
}

export const Controls = () => {
  const { colony } = useScene()
  return (
    <div className="controls" tabIndex={0}>
      <div className="stack">
        <Limits />
        <Models />
      </div>
      <div className="stack">
        <Messages />
        {colony && <Settings colony={colony} />}
      </div>
    </div>
  )
}
