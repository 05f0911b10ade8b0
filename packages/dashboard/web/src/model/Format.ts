const whole = new Intl.NumberFormat("en-US")
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 })
const cents = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" })
const tiny = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD", maximumSignificantDigits: 2 })
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" })
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" })

export const count = (value: number) => whole.format(value)

export const compact = (value: number) => short.format(value)

export const plural = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`

export const usd = (value: number) => (value > 0 && value < 0.01 ? tiny : cents).format(value)

export const time = (timestamp: number) => clock.format(timestamp)

export const date = (timestamp: number) => calendar.format(timestamp)

export const duration = (millis: number) => {
  const [seconds, minutes, hours] = [millis / 1000, Math.floor(millis / 60_000), Math.floor(millis / 3_600_000)]
  if (seconds < 1) return `${Math.max(0, Math.round(millis))} ms`
  if (minutes < 1) return `${seconds.toFixed(1)} s`
  if (hours < 1) return `${minutes}m ${Math.floor(seconds % 60)}s`
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`
}

export const age = (millis: number) => (millis < 60_000 ? "just now" : `${duration(millis).split(" ")[0]} ago`)

export const fromNow = (timestamp: number, now: number) =>
  timestamp <= now
    ? age(now - timestamp)
    : `in ${timestamp - now < 60_000 ? "under a minute" : duration(timestamp - now)}`

export const includes = (text: string, search: string) => text.toLowerCase().includes(search.toLowerCase())
