import { until } from "./support.ts"

/** The dashboard whose URL a process prints. */
export const dashboardOf = async (started) => {
  const { child, seen } = started
  const printed = () => /^http.*(?=\n)/m.exec(seen.stdout)?.[0]
  await until(() => printed() || child.exitCode !== null)
  if (!printed()) throw new Error(`No dashboard started:\n${seen.stderr}`)
  const url = new URL(printed())
  const token = url.searchParams.get("token")
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" }
  const get = (path) => fetch(new URL(path, url), { headers })
  const post = (path, body) => fetch(new URL(path, url), { method: "POST", headers, body: JSON.stringify(body) })
  return { ...started, url, token, address: `${url.origin}/${url.search}`, get, post }
}
