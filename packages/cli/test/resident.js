// Runs the built command once for each message, in that message's folder and environment, and replies with its output.
import * as Effect from "effect/Effect"

let seen

const capture = (stream) => (text, done) => {
  seen[stream] += text
  done?.()
  return true
}

// The command takes hold of stdout as it loads.
process.stdout.write = capture("stdout")
const { execute } = await import("../dist/Commands.js")

process.on("disconnect", () => process.exit())
process.on("message", async ({ args, cwd, env }) => {
  seen = { stdout: "", stderr: "" }
  process.stdout.write = capture("stdout")
  process.stderr.write = capture("stderr")
  process.exitCode = undefined
  process.env = env
  process.chdir(cwd)
  await Effect.runPromise(execute(args))
  process.send({ code: process.exitCode ?? 0, ...seen })
})
