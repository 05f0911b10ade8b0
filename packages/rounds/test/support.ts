import { MemoryStore } from "@effect-swarm/core"
import { crashAtEveryCommit } from "../../../test-support/crashes.ts"
import { key, worldOn } from "../../core/test/support.ts"

export const open = worldOn(() => MemoryStore.layer)

/** Checks the run that resumes from a crash after each commit. */
export const resumeFromEveryCrash = (options, tasks, check) =>
  crashAtEveryCommit(
    open,
    (world, wrap) => world.swarm({ ...options, wrap }).finish(tasks),
    async (world) => {
      const second = world.swarm(options)
      await check(second, await (await second.resume(key)).result)
    }
  )
