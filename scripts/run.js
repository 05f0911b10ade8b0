// Usage: node scripts/run.js FILE [ARGUMENTS]
// Installs and builds if need be, then runs a TypeScript file in this process, from the folder where npm was called.
import "./install.js"
import "./build.js"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { root } from "./workspace.js"

const [file = "", ...args] = process.argv.slice(2)
const entry = join(root, file)
process.argv.splice(1, Infinity, entry, ...args)
process.chdir(process.env.INIT_CWD ?? ".")

// Ctrl-C arrives twice, from the terminal and from npm. The echo must not kill a job that has begun to shut down.
const ignore = () => {}
/** @type {NodeJS.EventEmitter} */
const events = process
events.prependListener("removeListener", (signal, listener) => {
  if ((signal !== "SIGINT" && signal !== "SIGTERM") || listener === ignore) return
  events.on(signal, ignore)
  setTimeout(() => events.off(signal, ignore), 500).unref()
})

// npm can't pass on a SIGKILL, so the job watches for it.
const parent = process.ppid
const watch = setInterval(() => {
  if (process.ppid === parent) return
  clearInterval(watch)
  process.kill(process.pid, "SIGTERM")
}, 200).unref()

const { register } = await import("tsx/esm/api")
register({ tsconfig: join(root, "tsconfig.json") })
await import(pathToFileURL(entry).href)
