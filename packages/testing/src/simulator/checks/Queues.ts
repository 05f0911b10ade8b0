// A queue's runs start in the order of their creation, and no more of them at once than it allows.
import { SwarmStore } from "@effect-swarm/core"
import { isDeepStrictEqual as isSame } from "node:util"
import type { Recording, RunRecording } from "../Recording.ts"
import type { Scenario } from "../Scenario.ts"
import { tickOf } from "./AcrossRuns.ts"
import type { Expect, Violation } from "./Evidence.ts"

/** That of each generated child which has one of its own. */
export const childPriority = 5

const endOf = ({ commits }: RunRecording) =>
  commits.find(({ status }) => SwarmStore.isFinished(status))?.tick ?? Infinity

const checkTurn = ({ runs }: Recording, run: RunRecording, expect: Expect) => {
  const queue = run.origin?.queue
  const start = run.events.find(({ sequence, type }) => type === "task.started" && sequence > run.copied)
  if (!queue || !start) return
  const ahead = runs.filter(
    (other) =>
      other.origin?.queue?.key === queue.key &&
      tickOf(other, 1) < tickOf(run, 1) &&
      endOf(other) > tickOf(run, start.sequence)
  )
  const names = ahead.map(({ runId }) => runId).join(", ")
  expect(ahead.length < queue.concurrency, "queue", `It started with ${names} ahead of it in the queue ${queue.key}.`)
}

export const checkQueues = (recording: Recording, scenario: Scenario): Array<Violation> => {
  const violations: Array<Violation> = []
  for (const run of recording.runs) {
    const { origin, parent, runId } = run
    const expect: Expect = (condition, rule, message) => void (condition || violations.push({ rule, message, runId }))
    checkTurn(recording, run, expect)
    const isFirst = recording.runs.find((each) => each.runId === runId) === run
    const asked = isFirst ? scenario.runs.find((each) => each.runId === runId) : undefined
    if (origin && asked) {
      const isAsAsked = isSame([origin.priority, origin.queue], [asked.priority ?? 0, asked.queue ?? null])
      expect(isAsAsked, "queue", "It was stored with another priority or queue than it was given.")
    }
    const above = parent && recording.at({ scope: "", ...parent }).origin
    const isInherited = !above || !scenario.limits || [above.priority, childPriority].includes(origin?.priority ?? 0)
    expect(isInherited, "queue", "It has neither its parent's priority nor its own.")
  }
  return violations
}
