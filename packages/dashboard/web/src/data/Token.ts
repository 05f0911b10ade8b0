import { cell } from "./Cell.ts"

const name = `effect-swarm token ${location.pathname}`

export const token = cell(localStorage.getItem(name) ?? undefined)

/** Other tabs get it too. */
export const keepToken = (value: string) => {
  localStorage.setItem(name, value)
  token.set(value)
}

/** Takes the token out of the address, which can then be shared. */
export const takeToken = () => {
  const url = new URL(location.href)
  const given = url.searchParams.get("token")
  url.searchParams.delete("token")
  history.replaceState(null, "", url)
  return given
}

addEventListener("storage", ({ key, newValue }) => key === name && token.set(newValue ?? undefined))
