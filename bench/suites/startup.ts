import assert from "node:assert/strict"
import { execFile } from "node:child_process"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { median, timed } from "../harness.ts"

const command = fileURLToPath(new URL("../../dist/cli/bin/effect-swarm.js", import.meta.url))

const help = async () => assert.match((await promisify(execFile)(process.execPath, [command, "--help"])).stdout, /run/)

export default async () => {
  const millis: Array<number> = []
  while (millis.length < 5) millis.push(await timed(help))
  return { helpMillis: median(millis) }
}
