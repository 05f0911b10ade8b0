import { Send } from "lucide-react"
import type { ReactNode } from "react"
import { about, call } from "../data/Api.ts"
import { useScene } from "../run/Scene.ts"
import { Form, TextArea, told, type Values } from "../ui/Form.tsx"

/** Writes to the agent `to`, or else to the one in a field of `children` that is named so. */
export const MessageBox = ({ children, to }: { to?: string; children?: ReactNode }) => {
  const { head } = useScene()
  const send = async ({ form, text }: Values) => {
    const payload = { taskId: to ?? text("to"), text: text("text") }
    const outcome = await call((api) => api.message({ ...about(head), payload }))
    form.querySelectorAll("textarea").forEach((area) => (area.value = ""))
    return told("The agent reads it before its next step.")(outcome)
  }
  return (
    <Form send={send} submit={{ label: "Send", icon: Send }}>
      {children}
      <TextArea label="Message" name="text" rows={2} placeholder="It is read before the agent's next step" required />
    </Form>
  )
}
