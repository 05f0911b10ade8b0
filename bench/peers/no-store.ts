import type { OpenAgent } from "../agents/sample.ts"
import { loopOf } from "./loop.ts"

export const open: OpenAgent = async (setup) => ({ ask: loopOf(setup, (_, call) => call()), close: async () => {} })
