// A module hook that patches one file as it loads, so that the checkout stays as it is.
/** @type {{ file: string, from: string, to: string }} */
let mutant

/** @param {typeof mutant} data */
export const initialize = (data) => void (mutant = data)

/** @type {import("node:module").LoadHook} */
export const load = async (url, context, next) => {
  if (!new URL(url).pathname.endsWith(`/packages/${mutant.file}`)) return next(url, context)
  const loaded = await next(url, { ...context, format: "module" })
  const parts = String(loaded.source).split(mutant.from)
  if (parts.length !== 2) throw new Error(`The patch no longer applies to ${mutant.file}: ${mutant.from}`)
  return { ...loaded, source: parts.join(mutant.to) }
}
