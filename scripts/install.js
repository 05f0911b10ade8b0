// Installs the dependencies if they are missing, or behind package-lock.json.
import { existsSync } from "node:fs"
import { join } from "node:path"
import { readJson, root, step } from "./workspace.js"

// npm writes this record last, so an install that was cut short has none.
const record = join(root, "node_modules/.package-lock.json")

const isBehind = () => {
  const installed = readJson(record).packages
  return Object.entries(readJson(join(root, "package-lock.json")).packages).some(
    ([path, { optional, version }]) => path !== "" && !optional && installed[path]?.version !== version
  )
}

if (!existsSync(record)) {
  console.error("Installing dependencies. It takes a few minutes if better-sqlite3 has to be compiled.")
  step("npm", "ci", "--include=dev")
} else if (isBehind()) {
  console.error("Updating dependencies.")
  step("npm", "install", "--include=dev", "--no-save")
}
