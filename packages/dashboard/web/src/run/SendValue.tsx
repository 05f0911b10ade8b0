import { Send as Plane } from "lucide-react"
import { about } from "../data/Api.ts"
import { fromJson } from "../data/Json.ts"
import type { Obstructed } from "../ui/Button.tsx"
import { Ask } from "../ui/Dialog.tsx"
import { Input, JsonArea } from "../ui/Fields.tsx"
import type { Send, Values } from "../ui/Form.tsx"
import { useEver } from "../ui/UseKept.ts"
import { useScene } from "./Scene.ts"

const hint = "As JSON. If it does not fit the Schema of the receive that takes it, that receive fails."

/** Sends a value to one of the run's topics. */
export const SendValue = ({ obstacle, topic }: { topic?: string | undefined } & Obstructed) => {
  const scene = useScene()
  const { canSteer, head } = scene
  const send: Send<Values> = async ({ isChanged, outcomeOf, requestId, text }) => {
    // A field of one line drops the line breaks of the text that it was given.
    const to = topic === undefined || isChanged("topic") ? text("topic") : topic
    const payload = { topic: to, value: fromJson(text("value"), "The value"), requestId }
    await outcomeOf(head, (api) => api.send({ ...about(head), payload }))
    return "The value was sent."
  }
  if (!useEver(canSteer)) return null
  return (
    <Ask
      opener={{ look: "small", label: "Send a value", icon: Plane }}
      title="Send a value"
      submit={{ label: "Send it" }}
      obstacle={obstacle ?? scene.obstacle}
      send={send}
    >
      <Input label="Topic" name="topic" initial={topic} required />
      <JsonArea label="Value" name="value" hint={hint} />
    </Ask>
  )
}
