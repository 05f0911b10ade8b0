import { Send as Plane } from "lucide-react"
import { about } from "../data/Api.ts"
import { hasEnded } from "../model/Tasks.ts"
import { useScene } from "../run/Scene.ts"
import { TextArea } from "../ui/Fields.tsx"
import { Form, type Send, type Values } from "../ui/Form.tsx"

/** Writes to an agent. `to` is nothing until one is chosen. */
export const MessageBox = ({ to }: { to: string | undefined }) => {
  const { head, obstacle, tasks } = useScene()
  const send: Send<Values> = async ({ outcomeOf, requestId, text }) => {
    if (to === undefined) throw new Error("Choose an agent first.")
    await outcomeOf(head, (api) =>
      api.message({ ...about(head), payload: { taskId: to, text: text("text"), requestId } })
    )
    return `${to} reads it before its next step.`
  }
  const { status = "pending" } = tasks.get(to ?? "") ?? {}
  const ended = to !== undefined && hasEnded(status) ? `${to} has ended, and reads no more messages.` : undefined
  return (
    <Form send={send} submit={{ label: "Send", icon: Plane }} obstacle={ended ?? obstacle}>
      <TextArea label="Message" name="text" rows={2} placeholder="It is read before the agent's next step" required />
    </Form>
  )
}
