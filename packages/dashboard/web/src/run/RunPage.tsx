import { CloudOff, SearchX } from "lucide-react"
import { useMemo } from "react"
import type { Head } from "../../../src/Api.ts"
import { failedWith } from "../data/Api.ts"
import { useCanWrite, useHead } from "../data/Queries.ts"
import type { Place } from "../data/Route.ts"
import { useJournal } from "../data/UseJournal.ts"
import { plural } from "../model/Format.ts"
import { hasEnded } from "../model/Tasks.ts"
import { Empty, Loading } from "../ui/Notices.tsx"
import { Attention } from "./Attention.tsx"
import { Header } from "./Header.tsx"
import { History } from "./History.tsx"
import { SceneContext } from "./Scene.ts"
import { Views } from "./Views.tsx"

const Unreadable = ({ error }: { error: Error }) => (
  <Empty icon={CloudOff} title="The run cannot be read">
    <p role="alert">{error.message}</p>
    <p>The page keeps trying.</p>
  </Empty>
)

const Run = ({ head, place }: { head: Head; place: Place }) => {
  const { error, journal, length } = useJournal(head)
  const canWrite = useCanWrite()
  const sequence = Math.min(place.at ?? length, length)
  const moment = useMemo(() => journal.at(sequence), [journal, sequence])
  const isPast = sequence < length
  const canSteer = canWrite && !isPast && !hasEnded(moment.run.status)
  const scene = useMemo(() => ({ ...moment, head, place, isPast, canSteer }), [moment, head, place, isPast, canSteer])
  if (length === 0) {
    return error ? <Unreadable error={error} /> : <Loading>{`Reading ${plural(head.sequence, "event")}…`}</Loading>
  }
  return (
    <SceneContext value={scene}>
      <div className="run">
        <Header />
        <Attention error={error} />
        <Views />
        <History length={length} />
      </div>
    </SceneContext>
  )
}

export const RunPage = ({ place }: { place: Place }) => {
  const { data: head, error } = useHead(place)
  if (failedWith(error, "RunNotFound")) {
    return (
      <Empty icon={SearchX} title="There is no such run">
        <p>It may have been deleted, or be in a scope that you cannot see.</p>
        <a href="#/">See all runs</a>
      </Empty>
    )
  }
  if (head) return <Run key={head.uid} head={head} place={place} />
  return error ? <Unreadable error={error} /> : <Loading />
}
