import { KeyRound } from "lucide-react"
import { call } from "./data/Api.ts"
import { keepToken } from "./data/Token.ts"
import { Form, Input, type Values } from "./ui/Form.tsx"
import { Empty } from "./ui/Notices.tsx"

const signIn = async ({ text }: Values) => {
  const given = text("token").trim()
  keepToken(URL.parse(given)?.searchParams.get("token") ?? given)
  await call((api) => api.access())
  return "Signed in."
}

export const SignIn = () => (
  <Empty icon={KeyRound} title="This dashboard needs a token">
    <p>
      It is in the address that the server printed, and a server that restarts makes a new one. If the dashboard is part
      of an application, sign in there instead.
    </p>
    <Form send={signIn} submit={{ label: "Continue" }}>
      <Input label="Token, or the whole address" name="token" type="password" pattern="[ -~]+" required autoFocus />
    </Form>
  </Empty>
)
