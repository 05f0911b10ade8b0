import { cell } from "./Cell.ts"

const name = `effect-swarm token ${location.pathname}`

export const token = cell(localStorage.getItem(name) ?? undefined)

export const keepToken = (value: string) => {
  localStorage.setItem(name, value)
  token.set(value)
}

/** Moves the token out of the address, which can then be shared. Other tabs get it too. */
export const adoptToken = () => {
  const url = new URL(location.href)
  const given = url.searchParams.get("token")
  if (given !== null) keepToken(given)
  url.searchParams.delete("token")
  history.replaceState(null, "", url)
  addEventListener("storage", ({ key, newValue }) => key === name && token.set(newValue ?? undefined))
}
