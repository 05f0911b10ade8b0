import { SwarmStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import assert from "node:assert/strict"
import { setTimeout as sleep } from "node:timers/promises"
import { deedsIn, faultsOf, firstFormat, type Formats, journalOf, nameOf } from "./evidence.ts"
import type { OldProcess } from "./oldProcess.ts"
import { type Application, type Key, patterns } from "./programs.ts"

/** An empty store, on which the old release has started. */
export interface Stage {
  readonly old: OldProcess
  /** Opens the store with today's code, which migrates it. */
  readonly upgrade: () => Promise<Application>
  readonly log: string
}

export interface Report {
  readonly summary: string
  readonly faults: ReadonlyArray<string>
}

const keysIn = (...scopes: Array<string>): Array<Key> =>
  scopes.flatMap((scope) => Record.keys(patterns).map((runId) => ({ scope, runId })))

const each = <A>(keys: ReadonlyArray<Key>, action: (key: Key) => Promise<A>) => Promise.all(keys.map(action))

const until = (keys: ReadonlyArray<Key>, goal: string, isReached: (key: Key) => boolean | Promise<boolean>) =>
  each(keys, async (key) => {
    const deadline = Date.now() + 60_000
    while (!(await isReached(key))) {
      assert.ok(Date.now() < deadline, `${nameOf(key)} did not ${goal} in a minute.`)
      await sleep(50)
    }
  })

const awaitsAnswer = ({ hasRequests, lease, status }: SwarmStore.RunHead) =>
  status === "suspended" && lease === null && !hasRequests

/** Waits for the runs' end, and has `answer` answer whatever they ask. */
const finish = (today: Application, keys: ReadonlyArray<Key>, answer: (key: Key) => Promise<unknown>) =>
  until(keys, "finish", async (key) => {
    const head = await today.head(key)
    if (awaitsAnswer(head)) await answer(key)
    return SwarmStore.isFinished(head.status)
  })

/** The old worker drives runs until they wait for an approval, and the `held` ones until they are inside their calls. */
const begin = async ({ log, old }: Stage, gated: ReadonlyArray<Key>) => {
  await old.call("work", 20)
  await each([...gated, ...keysIn("held")], (key) => old.call("enqueue", key))
  await until(gated, "suspend", async (key) => awaitsAnswer(await old.call("head", key)))
  await until(
    keysIn("held"),
    "get inside its calls",
    (key) => deedsIn(log, key).filter(({ kind }) => kind === "effect").length === patterns[key.runId].atOnce
  )
}

const judge = async (today: Application, log: string, keys: ReadonlyArray<Key>) => {
  const formats: Formats = {
    old: await firstFormat(today, { scope: "held", runId: "graph" }),
    today: await firstFormat(today, { scope: "new", runId: "graph" })
  }
  const faults = (await each(keys, (key) => faultsOf(today, log, formats, key))).flat()
  const change =
    formats.old === formats.today
      ? "both, so no run is closed to the old release"
      : `the old release, and ${formats.today} today`
  return { summary: `${keys.length} runs, format ${formats.old} in ${change}`, faults }
}

/** The old release leaves runs suspended, killed in a call, enqueued and with a request, and today's finishes them. */
export const unfinishedRuns = async (stage: Stage, startOld: () => OldProcess): Promise<Report> => {
  const [suspended, asked, killed, enqueued] = [keysIn("gated"), keysIn("gated, asked"), keysIn("held"), keysIn("due")]
  await begin(stage, [...suspended, ...asked])
  await stage.old.kill()
  const sender = startOld()
  await each(enqueued, (key) => sender.call("enqueue", key))
  await each(asked, (key) => sender.call("leaveAnswer", key))
  await sender.kill()

  const today = await stage.upgrade()
  const inboxes = await each(asked, async (key) => Effect.runPromise(today.store.inbox(await today.head(key))))
  const requests = inboxes.flat().map(({ id }) => id)
  await each(keysIn("new"), today.enqueue)
  await today.work(20)
  const keys = [...suspended, ...asked, ...killed, ...enqueued, ...keysIn("new")]
  await finish(today, keys, today.answer)

  for (const key of killed) {
    const supplied = (await journalOf(today, key)).filter(({ type }) => type === "tool.supplied")
    assert.equal(supplied.length, patterns[key.runId].atOnce, `${nameOf(key)} did not ask about each call cut off.`)
  }
  for (const key of asked) {
    const events = await journalOf(today, key)
    const isAccepted = events.some((event) => event.type === "request.accepted" && requests.includes(event.requestId))
    assert.ok(isAccepted, `The request to ${nameOf(key)} was not accepted.`)
  }
  return judge(today, stage.log, keys)
}

/** The old worker goes on through the upgrade: at first alone, and then racing today's. */
export const workerLeftRunning = async (stage: Stage): Promise<Report> => {
  const { log, old } = stage
  const [crossing, fresh, held, alone] = [keysIn("gated"), keysIn("new"), keysIn("held"), keysIn("alone")]
  await begin(stage, crossing)
  const today = await stage.upgrade()
  await old.call("letGo")

  // These become due while only the old worker claims, and before those that it must finish, so it has had its chance.
  await each(crossing, today.answer)
  await until(crossing, "suspend again", async (key) => awaitsAnswer(await today.head(key)))
  await each(crossing, today.leaveAnswer)
  await each(fresh, today.enqueue)
  await each(alone, (key) => old.call("enqueue", key))
  await until([...held, ...alone], "finish under the old worker", async (key) =>
    SwarmStore.isFinished((await today.head(key)).status)
  )

  const before = deedsIn(log).length
  const [oldRuns, newRuns] = [keysIn("gated, old", "gated, old too", "old"), keysIn("gated, new")]
  // With little room, today's worker can't take them all.
  await today.work(1)
  await Promise.all([each(oldRuns, (key) => old.call("enqueue", key)), each(newRuns, today.enqueue)])
  const oldAnswer = (key: Key) =>
    old.call("answer", key).catch((error) => (error.name === "FormatTooNew" ? undefined : Promise.reject(error)))
  const ways = [today.leaveAnswer, oldAnswer, today.leaveAnswer, today.answer]
  let turn = 0
  const keys = [...crossing, ...fresh, ...held, ...alone, ...oldRuns, ...newRuns]
  await finish(today, keys, async (key) => ways[turn++ % ways.length]?.(key))

  const claims = deedsIn(log)
    .slice(before)
    .filter(({ kind }) => kind === "claim")
  const oldClaims = claims.filter(({ by }) => by === "old").length
  const race = `${oldClaims} of the race's ${claims.length} claims were the old worker's`
  assert.ok(oldClaims > 0 && oldClaims < claims.length, `There was no race: ${race}.`)
  // It fails if the process has ended.
  await old.call("letGo")
  const { faults, summary } = await judge(today, log, keys)
  return { faults, summary: `${summary}; ${race}` }
}
