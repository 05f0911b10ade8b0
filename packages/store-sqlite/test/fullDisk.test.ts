import { execFile, spawnSync } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { afterAll, describe, expect, it } from "vitest"
import { bundle } from "../../../test-support/bundle.ts"

const folder = mkdtempSync(join(tmpdir(), "swarm-sqlite-"))
afterAll(() => rmSync(folder, { recursive: true }))

/** The arguments of `unshare` that give a command, and no other process, a disk of 24 MB at the folder. */
const onSmallDisk = (...command) => [
  "-rm",
  "sh",
  "-c",
  'mount -t tmpfs -o size=24m none "$0" && exec "$@"',
  folder,
  ...command
]

const play = async (scenario) => {
  const script = fileURLToPath(bundle(new URL("fullDisk.ts", import.meta.url)))
  const { stdout } = await promisify(execFile)("unshare", onSmallDisk(process.execPath, script, folder, scenario))
  return JSON.parse(stdout)
}

// It takes Linux with user namespaces.
describe.runIf(spawnSync("unshare", onSmallDisk("true")).status === 0)("on a real disk", () => {
  it.each(["full", "quota"])(
    "a task's end is stored once there is room again, after half a second: %s",
    async (way) => {
      expect(await play(way)).toEqual({ calls: 1, status: "completed", waited: true })
    }
  )

  it("prune removes the runs that the room allows, whose space is then used again, and erases them later", async () => {
    expect(await play("prune")).toEqual({
      full: [{ message: expect.stringContaining("Free some space"), transient: true }, 31],
      tight: [{ message: expect.stringMatching(/Free some space.*prune again.*removed 30 runs/), transient: false }, 1],
      roomy: [1, 0],
      holdsText: false,
      events: 21
    })
  })
})
