import { describe, expect, it, onTestFinished, vi } from "vitest"
import * as Provider from "../rig/provider.ts"
import * as Witness from "../rig/witness.ts"

const providerWith = async (quota: Partial<Provider.Quota>) => {
  const { origin, server, ...rest } = await Provider.listen(
    { requests: 100, tokens: 1000, per: 60_000, ...quota },
    () => ({
      tokens: 10,
      millis: 0
    })
  )
  onTestFinished(() => void server.close())
  const call = (max_tokens: number) =>
    fetch(`${origin}/v1/chat/completions`, {
      method: "POST",
      body: JSON.stringify({ model: "m", max_tokens, messages: [{ content: "Hello" }] })
    })
  return { call, ...rest }
}

describe("the provider stand-in", () => {
  it("refuses a request over its quota, until the oldest has left the window", async () => {
    vi.useFakeTimers({ toFake: ["hrtime"] })
    onTestFinished(() => void vi.useRealTimers())
    const { call, counts } = await providerWith({ requests: 2 })
    await call(1)
    vi.advanceTimersByTime(40_000)
    await call(1)
    expect((await call(1)).headers.get("retry-after")).toBe("20")
    vi.advanceTimersByTime(20_001)
    expect([(await call(1)).status, (await call(1)).status]).toEqual([200, 429])
    expect(counts).toEqual({ answered: 3, refused: 2 })
  })

  it("needs room for a call's input and output limit, and then counts its usage", async () => {
    const { admitted, call } = await providerWith({ tokens: 100 })
    const statuses: Array<number> = []
    for (const limit of [94, 93, 77, 76]) statuses.push((await call(limit)).status)
    expect(statuses).toEqual([429, 200, 429, 200])
    expect(admitted).toMatchObject([{ tokens: 17 }, { tokens: 17 }])
  })
})

describe("the witness", () => {
  it("sees a third holder of a host, and forgets those whose connections ended", async () => {
    const { counts, open, origin, server } = await Witness.listen()
    onTestFinished(() => void server.close())
    const gone = new AbortController()
    for (const host of ["a", "a", "a", "b"]) fetch(`${origin}/${host}/60000/1`, gone).catch(() => {})
    await expect.poll(() => open.size, { timeout: 10_000 }).toBe(4)
    gone.abort()
    await expect.poll(() => open.size, { timeout: 10_000 }).toBe(0)
    expect(counts).toEqual({ answered: 0, mostHolders: 3 })
  })
})
