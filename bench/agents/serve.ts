// The model server as a process, which tells its parent where it listens and ends with it.
import { listen } from "./server.ts"

process.on("disconnect", () => process.exit())
process.send?.((await listen()).origin)
