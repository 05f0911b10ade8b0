import { KeyRound } from "lucide-react"
import { advises } from "./data/Api.ts"
import { offerToken } from "./data/Session.ts"
import { Input } from "./ui/Fields.tsx"
import { Form, type Values } from "./ui/Form.tsx"
import { Empty } from "./ui/Notices.tsx"

const signIn = async ({ trimmed }: Values) => {
  const given = trimmed("token") ?? ""
  if (await offerToken(URL.parse(given)?.searchParams.get("token") ?? given))
    return "The token is kept in this browser."
  throw new Error("The server did not take that token. Copy the whole address that the server printed.")
}

export const SignIn = ({ error }: { error: unknown }) =>
  advises(error, "send-token") ? (
    <Empty icon={KeyRound} title="This dashboard needs a token">
      <p>It is in the address that the server printed.</p>
      <Form send={signIn} submit={{ label: "Continue" }}>
        <Input label="Token, or the whole address" name="token" type="password" required autoFocus />
      </Form>
    </Empty>
  ) : (
    <Empty icon={KeyRound} title="You are not signed in">
      <p>Sign in to the application that this dashboard is part of. The page then carries on by itself.</p>
    </Empty>
  )
