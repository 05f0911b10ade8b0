import "@fontsource-variable/inter"
import { QueryClientProvider } from "@tanstack/react-query"
import { createRoot } from "react-dom/client"
import { App } from "./App.tsx"
import { queries, refresh } from "./data/Queries.ts"
import { adoptToken, token } from "./data/Token.ts"
import "./styles/index.css"

adoptToken()
token.subscribe(() => void refresh())

createRoot(document.getElementById("root") ?? document.body).render(
  <QueryClientProvider client={queries}>
    <App />
  </QueryClientProvider>
)
