import { stepping } from "../handler.ts"
import { type Figures, sized, times } from "../harness.ts"
import { freshStore, type StoreName } from "../stores.ts"

/** A handler that takes a step and sleeps for 1 ms, 2,000 times over 1,000 times. */
export default async (store: StoreName, address: string): Promise<Figures> => {
  const loop = async (turns: number) =>
    stepping(await freshStore(store, address), sized(turns), ({ sleep }, index) => sleep(`sleep ${index}`, 1))
  // What is left of the JIT's warm-up after these would hide growth if it fell on the short one, so that is last.
  await Promise.all(times(4, () => loop(400)))
  const [long, short] = [await loop(2000), await loop(1000)]
  return { loopMillis: long.millis, loopTime: long.millis / short.millis, loopBytes: long.bytes / short.bytes }
}
