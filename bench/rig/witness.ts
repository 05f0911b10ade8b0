import { createServer } from "node:http"
import { now } from "../harness.ts"
import { onLoopback } from "../loopback.ts"

export interface Visit {
  readonly host: string
  readonly pid: number
  readonly at: number
  readonly millis: number
}

/** Answers `/HOST/MILLIS/PID` after that time. A request holds its host until it is answered or its connection ends. */
export const listen = async () => {
  const [visits, open] = [new Array<Visit>(), new Set<Visit>()]
  const counts = { answered: 0, mostHolders: 0 }
  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    const [, host = "", millis, pid] = String(request.url).split("/")
    const visit = { host, pid: Number(pid), at: now(), millis: Number(millis) }
    visits.push(visit)
    open.add(visit)
    counts.mostHolders = Math.max(counts.mostHolders, [...open].filter((each) => each.host === host).length)
    const answer = () => {
      open.delete(visit)
      counts.answered++
      response.end(host)
    }
    const timer = setTimeout(answer, visit.millis)
    response.on("close", () => (open.delete(visit), clearTimeout(timer)))
  })
  return { ...(await onLoopback(server)), visits, open, counts }
}
