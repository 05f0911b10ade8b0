import { expect, it } from "@effect/vitest"
import { one, outputOf, rejection } from "../support.ts"

const key = { scope: "acme", scheduleId: "nightly" }

export const schedules = (open) => {
  it("fires a tick once among several workers, and lists the schedule apart from runs", async () => {
    const world = await open()
    const seen = []
    const options = { reducers: { r: { execute: (_, { scheduledAt }) => (seen.push(scheduledAt), scheduledAt) } } }
    const swarms = [world.swarm(options), world.swarm(options)]
    const given = { ...key, cron: "* * * * * *", tasks: one, labels: { job: "nightly" } }
    for (const swarm of swarms) await swarm.startWorker()
    await Promise.all(swarms.map((swarm) => swarm.schedule(given)))
    const [swarm] = swarms
    await expect.poll(() => seen.length, { timeout: 20_000 }).toBeGreaterThan(1)
    await swarm.pauseSchedule(key)
    await expect.poll(async () => (await swarm.getSchedule(key)).last.status).toBe("completed")

    const [listed] = (await swarm.listSchedules()).items
    expect(listed).toMatchObject({ ...key, paused: true, cron: given.cron, timeZone: "UTC" })
    const runs = (await swarm.list()).items.toReversed()
    expect(runs.map(({ scheduledAt }) => scheduledAt)).toEqual(seen)
    expect(new Set(seen).size).toBe(seen.length)
    expect(runs[0]).toMatchObject({ scheduleId: "nightly", labels: given.labels })
    expect(outputOf(await swarm.get({ ...runs[0], runId: listed.last.runId }), "t")).toBe(listed.last.at)

    expect([await swarm.unschedule(key), await swarm.unschedule(key)]).toEqual([true, false])
    expect((await rejection(swarm.getSchedule(key)))._tag).toBe("ScheduleNotFound")
  })
}
