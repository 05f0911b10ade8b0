import { expect } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { one, pass, processOf, reducing, test } from "./support.ts"

const key = { scope: "acme", scheduleId: "job" }
const hour = 3_600_000
const hourly = { ...key, cron: "0 * * * *", tasks: one }

/** What a worker would do now. */
const work = (swarm) => Effect.repeatN(Effect.zipRight(swarm.claim(100), pass()), 2)

const at = (swarm, time) => Effect.zipRight(TestClock.setTime(time), work(swarm))

const runsOf = (swarm) =>
  Effect.map(swarm.list(), ({ items }) => items.map(({ scheduledAt }) => scheduledAt / hour).toSorted((a, b) => a - b))

const ticksOf = (swarm) => Effect.map(swarm.getSchedule(key), ({ ticks }) => ticks)

const quick = (more) => reducing(() => 1, {}, { leaseTtl: 10_000, ...more })

for (const [catchUp, runs, skipped] of [
  [undefined, [5], [{ at: hour, lastAt: 4 * hour, count: 4, reason: "outage" }]],
  ["none", [], [{ at: hour, lastAt: 5 * hour, count: 5, reason: "outage" }]],
  ["all", [1, 2, 3, 4, 5], []]
]) {
  test(`after an outage, catchUp ${catchUp ?? "by default"} runs ${runs.length} of five ticks`, function* () {
    const swarm = yield* quick()
    yield* swarm.schedule({ ...hourly, catchUp })
    for (let round = 0; round < 4; round++) yield* at(swarm, 5.5 * hour)
    expect(yield* runsOf(swarm)).toEqual(runs)
    expect((yield* ticksOf(swarm)).filter(({ reason }) => reason)).toEqual(skipped)
    expect((yield* swarm.getSchedule(key)).nextAt).toBe(6 * hour)
  })
}

test("a year's outage of a schedule for each second is one range", function* () {
  const swarm = yield* quick()
  yield* swarm.schedule({ ...hourly, cron: "* * * * * *" })
  yield* at(swarm, 8760 * hour)
  expect(yield* ticksOf(swarm)).toMatchObject([
    { at: 8760 * hour },
    { at: 1000, lastAt: 8760 * hour - 1000, reason: "outage" }
  ])
})

for (const [overlap, runs] of [
  [undefined, [1]],
  ["allow", [1, 2, 3]]
]) {
  test(`overlap ${overlap ?? "by default"} starts ${runs.length} of three runs that don't end`, function* () {
    const swarm = yield* reducing((_, { sleep }) => sleep("long", "1 day"), {}, { leaseTtl: 10_000 })
    yield* swarm.schedule({ ...hourly, overlap })
    for (const time of [1, 2, 3]) yield* at(swarm, time * hour)
    expect(yield* runsOf(swarm)).toEqual(runs)
    if (overlap) return
    expect((yield* ticksOf(swarm))[0]).toEqual({ at: 2 * hour, lastAt: 3 * hour, count: 2, reason: "overlap" })
    expect((yield* Effect.flip(swarm.triggerSchedule(key))).message).toMatch(
      /^The schedule "job" refused.*has not finished/
    )
  })
}

test("replacing a schedule keeps its pause and its last tick, and giving the same again writes nothing", function* () {
  let commits = 0
  const options = { reducers: { r: { execute: () => 1 } }, leaseTtl: 10_000 }
  const swarm = yield* processOf(options, (store) => ({ commit: (...args) => (commits++, store.commit(...args)) }))
  yield* swarm.schedule(hourly)
  yield* at(swarm, hour)
  yield* swarm.pauseSchedule(key)
  const before = commits
  yield* swarm.schedule(hourly)
  expect(commits).toBe(before)
  expect(yield* swarm.schedule({ ...hourly, cron: "30 * * * *" })).toMatchObject({
    paused: true,
    last: { at: hour },
    nextAt: 1.5 * hour
  })
  yield* at(swarm, 3 * hour)
  const { runId } = yield* swarm.triggerSchedule(key)
  expect((yield* swarm.get({ ...key, runId })).run.scheduledAt).toBe(3 * hour)
  yield* swarm.unpauseSchedule(key)
  yield* work(swarm)
  yield* at(swarm, 3.5 * hour)
  expect(yield* runsOf(swarm)).toEqual([1, 3, 3.5])
  expect((yield* ticksOf(swarm))[1]).toEqual({ at: 1.5 * hour, lastAt: 2.5 * hour, count: 2, reason: "paused" })
})

test("a tick runs under the version of the worker that fires it, or says why it can't", function* () {
  yield* (yield* quick()).schedule(hourly)
  const newer = yield* quick({ version: "2" })
  yield* at(newer, hour)
  expect((yield* newer.list()).items).toMatchObject([{ version: "2", status: "completed" }])
  yield* newer.crash
  const lacking = yield* processOf({ version: "3", leaseTtl: 10_000 })
  yield* at(lacking, 2 * hour)
  expect(yield* lacking.getSchedule(key)).toMatchObject({
    last: { at: hour },
    ticks: [{ at: 2 * hour, reason: "failed", message: expect.stringMatching(/needs "r"/) }, { at: hour }]
  })
})

test("a time of day in a zone comes once a day across both changes of the clock", function* () {
  const swarm = yield* quick()
  const ticks = []
  for (const day of ["2027-03-27", "2027-10-30"]) {
    yield* TestClock.setTime(Date.parse(day))
    let { nextAt } = yield* swarm.schedule({ ...hourly, cron: "30 2 * * *", timeZone: "Europe/Paris" })
    for (let count = 0; count < 3; count++, { nextAt } = yield* swarm.getSchedule(key)) {
      ticks.push(new Date(nextAt).toISOString().slice(5, 16))
      yield* at(swarm, nextAt)
    }
    yield* swarm.unschedule(key)
  }
  expect(ticks).toEqual(["03-27T01:30", "03-28T01:00", "03-29T00:30", "10-30T00:30", "10-31T00:30", "11-01T01:30"])
})

test("what could never work is refused when it is given", function* () {
  const swarm = yield* quick()
  for (const [given, message] of [
    [{ cron: "61 * * * *" }, /cron is "61 \* \* \* \*".*minute/],
    [{ cron: "nightly" }, /Give five fields/],
    [{ cron: "2030-01-01T00:00:00" }, /no cron expression/],
    [{ cron: "0 0 30 2 *" }, /no time that will ever come/],
    [{ timeZone: "Mars/Olympus" }, /no such time zone/],
    [{ tasks: [{ id: "t", reducer: "gone" }] }, /no reducer named "gone"/],
    [{ labels: { job: 1 } }, /"job" is not a string/],
    [{ timezone: "UTC" }, /timezone/]
  ])
    expect((yield* Effect.flip(swarm.schedule({ ...hourly, ...given }))).message).toMatch(message)
  expect((yield* swarm.listSchedules()).items).toEqual([])
  yield* swarm.schedule(hourly)
  expect((yield* Effect.flip((yield* quick({ name: "other" })).schedule(hourly))).message).toMatch(
    /one of the definition "test"/
  )
})

test("a tick's run goes on when its schedule is removed", function* () {
  const swarm = yield* quick()
  yield* swarm.schedule(hourly)
  yield* swarm.triggerSchedule(key)
  yield* swarm.unschedule(key)
  yield* work(swarm)
  expect((yield* swarm.list()).items).toMatchObject([{ status: "completed" }])
})
