import type { Figures } from "../../harness.ts"
import { sample } from "../../speed.ts"
import type { StoreName } from "../../stores.ts"

/** Its `chain` is 1,000 steps in one workflow. */
export default async (store: StoreName, address: string): Promise<Figures> => {
  const { chain = NaN } = await sample(new URL("graphs.js", import.meta.url).href, "chain", store, address)
  return { stepRate: chain }
}
