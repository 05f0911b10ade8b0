import type { Browser } from "playwright-core"
import { available, findBinary } from "./servers.ts"

const binary = process.env.TEST_CHROMIUM_BIN || findBinary("chromium") || findBinary("google-chrome")

const getChromium = "put chromium on PATH or in TEST_CHROMIUM_BIN (apt-get install chromium)"

export const browserSkips = binary ? undefined : `the dashboard's browser tests: ${getChromium}`

/** Whether suites that need a browser can run. */
export const hasBrowser = (suites: string): boolean => available(binary !== undefined, suites, `${getChromium}.`)

/** A headless Chromium. */
export const launchBrowser = async (): Promise<Browser> => {
  if (!binary) throw new Error(`There is no browser: ${getChromium}.`)
  const { chromium } = await import("playwright-core")
  return chromium.launch({ executablePath: binary })
}
