import { Text } from "@effect-swarm/core/internal"
import { Compass, Eye, WifiOff } from "lucide-react"
import { useEffect } from "react"
import { failedWith, reachable } from "./data/Api.ts"
import { useCell } from "./data/Cell.ts"
import { useAccessCheck } from "./data/Queries.ts"
import { hrefOf, placeOf, type Route, useRoute } from "./data/Route.ts"
import { HomePage } from "./home/HomePage.tsx"
import logo from "./logo.svg"
import { RunPage } from "./run/RunPage.tsx"
import { SignIn } from "./SignIn.tsx"
import { Boundary } from "./ui/Boundary.tsx"
import { Empty, Toast } from "./ui/Notices.tsx"
import { ThemeSwitch } from "./ui/Theme.tsx"

const Page = ({ route }: { route: Route | undefined }) => {
  if (route) return "runId" in route ? <RunPage place={route} /> : <HomePage filter={route} />
  return (
    <Empty icon={Compass} title="There is no such page">
      <p>The address may have been cut short.</p>
      <a href="#/">See all runs</a>
    </Empty>
  )
}

export const App = () => {
  const route = useRoute()
  const { data: access, error } = useAccessCheck()
  const isReachable = useCell(reachable)
  const runId = route && "runId" in route ? route.runId : undefined
  useEffect(() => void (document.title = `${Text.oneLine(runId ?? "Runs")} · effect-swarm`), [runId])
  return (
    <>
      <header className="topbar">
        <a className="brand" href="#/">
          <img src={logo} alt="" />
          effect-swarm
        </a>
        {runId !== undefined && (
          <nav className="crumbs" aria-label="Breadcrumb">
            <a href="#/">Runs</a>
            <span className="clip">{runId}</span>
          </nav>
        )}
        <output className="end">
          {!isReachable && (
            <span className="status" data-status="suspended">
              <WifiOff />
              Reconnecting…
            </span>
          )}
        </output>
        {access?.write === false && (
          <span className="chip">
            <Eye />
            Read only
          </span>
        )}
        <ThemeSwitch />
      </header>
      <main>
        <Boundary key={route && "runId" in route ? hrefOf(placeOf(route)) : "home"}>
          {failedWith(error, "Unauthorised") ? <SignIn /> : <Page route={route} />}
        </Boundary>
      </main>
      <Toast />
    </>
  )
}
