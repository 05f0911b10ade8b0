import "@fontsource-variable/inter"
import { QueryClientProvider } from "@tanstack/react-query"
import { createRoot } from "react-dom/client"
import { App } from "./App.tsx"
import { queries, refresh } from "./data/Queries.ts"
import { offerToken } from "./data/Session.ts"
import { takeToken, token } from "./data/Token.ts"
import { guardWrites } from "./ui/Guard.ts"
import "./styles/index.css"

const start = async () => {
  const given = takeToken()
  if (given !== null && given !== token.get()) await offerToken(given)
  token.subscribe(() => void refresh())
  guardWrites()
  createRoot(document.getElementById("root") ?? document.body).render(
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>
  )
}

void start()
