import { Swarm } from "@effect-swarm/core"
import { ScriptedModel } from "@effect-swarm/testing"
import { once } from "node:events"
import { createServer, request } from "node:http"
import { expect, onTestFinished, test } from "vitest"
import { onPostgres, onRedis, onSqlite } from "../../../../test-support/everyStore.ts"
import { freePort } from "../../../../test-support/servers.ts"
import { call, finish, inBrowser, newStore, quick, runAt, sees, serve, visit } from "./support.ts"

/** A reverse proxy that passes on only what is under the base path, and answers 502 while the server is away. */
const proxyTo = async (port, basePath) => {
  const proxy = createServer((incoming, outgoing) => {
    const { headers, method, url: path } = incoming
    if (!path.startsWith(basePath)) return void outgoing.writeHead(404).end()
    const upstream = request(
      { host: "127.0.0.1", port, path, method, headers: { ...headers, host: `127.0.0.1:${port}` } },
      (reply) => reply.on("error", () => outgoing.destroy()).pipe(outgoing.writeHead(reply.statusCode, reply.headers))
    )
    upstream.on("error", () =>
      outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(502).end("<h1>Bad Gateway</h1>")
    )
    outgoing.on("close", () => upstream.destroy())
    incoming.pipe(upstream)
  })
  await once(proxy.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void proxy.close().closeAllConnections())
  return `http://127.0.0.1:${proxy.address().port}`
}

const story = async (storeLayer, basePath) => {
  const paid = []
  const tools = { pay: { description: "Pays.", needsApproval: true, execute: (_, { runId }) => paid.push(runId) } }
  const definition = Swarm.define({ name: "desk", ...quick, agents: { clerk: { tools } } })
  const model = ScriptedModel.make(({ messages }) =>
    messages.length === 1 ? call("pay") : `Did: ${messages[0].content[0].text}`
  )
  const port = await freePort()
  const origin = basePath ? await proxyTo(port, basePath) : `http://127.0.0.1:${port}`
  const options = { store: await newStore(storeLayer()), model, port, token: "kept", basePath, origins: [origin] }
  const first = await serve(definition, options)
  await finish(first.swarm, [{ id: "t", agent: "clerk", prompt: "Pay alice." }])
  const { dialog, follow, named, page, press } = await visit(runAt(`${origin}${basePath ?? ""}/?token=kept`))
  await follow("Review")
  await named("button", "Approve").waitFor()

  await first.close()
  await sees(page, /^Offline$/)
  await press("Approve")
  await sees(page, "The server does not answer. Check that it is still running.")
  await serve(definition, options)
  await sees(page, /^Live$/)
  await press("Approve")
  await sees(named("region", "Output"), "Did: Pay alice.")

  await press("Edit and fork")
  await dialog.getByLabel("New prompt").fill("Pay bob.")
  await dialog.getByLabel("New run id").fill("f")
  await press("Start the fork")
  await named("heading", "f").waitFor()
  await follow("Review")
  await press("Approve")
  await follow("See the outcome")
  await sees(named("region", "Answer"), "Did: Pay bob.")
  expect(paid).toEqual(["r", "f"])
}

inBrowser("reconnecting, approving and forking", () => {
  for (const on of [onSqlite, onPostgres, onRedis]) on((storeLayer) => test("works", () => story(storeLayer)))
  onPostgres((storeLayer) =>
    test("works behind a reverse proxy, under a base path", () => story(storeLayer, "/ops/swarm"))
  )
})
