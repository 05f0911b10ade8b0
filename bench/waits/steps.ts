import { stepping } from "../handler.ts"
import { type Figures, sized } from "../harness.ts"
import { freshStore, type StoreName } from "../stores.ts"

/** 1,000 steps in one handler. */
export default async (store: StoreName, address: string): Promise<Figures> => {
  const steps = sized(1000)
  const { commits, millis } = await stepping(await freshStore(store, address), steps)
  return { stepCommits: commits, stepRate: (steps / millis) * 1000 }
}
