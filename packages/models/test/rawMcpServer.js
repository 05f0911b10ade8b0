// An MCP server that writes its own bytes, as no SDK would. It speaks stdio, or with the argument "json" or "events"
// prints the loopback port on which it answers in that form. With CURRENT it speaks only the current protocol version.
import { once } from "node:events"
import { appendFileSync, statSync } from "node:fs"
import { createServer } from "node:http"
import { createInterface } from "node:readline"
import { Readable } from "node:stream"
import { pipeline } from "node:stream/promises"

const [form] = process.argv.slice(2)
const { CURRENT, FIRST, LIST, STARTS, TOKEN } = process.env
const mebibyte = "x".repeat(2 ** 20)
const kind = CURRENT ? { resultType: "complete" } : {}
const opening = CURRENT ? '{"resultType":"complete",' : "{"
const cacheable = CURRENT ? { ...kind, ttlMs: 0, cacheScope: "private" } : {}
const say = (text) => JSON.stringify({ ...kind, content: [{ type: "text", text }] })
const big = new EventTarget()

const results = {
  async *big({ mebibytes }) {
    yield opening + '"content":[{"type":"text","text":"'
    for (let count = 0; count < (mebibytes ?? Infinity); count++) yield mebibyte
    yield '"}]}'
  },
  async *afterBig() {
    yield say("waited")
  },
  async *ids() {
    yield (
      opening +
      '"content":[],"structuredContent":{"id":1234567890123456789,"count":3,"note":"\\" 1234567890123456789"}}'
    )
  },
  async *leak() {
    yield say(`${TOKEN} in ${process.env.MODE}`)
  },
  async *log({ mebibytes = 0 }) {
    process.stderr.write(`Using ${TOKEN.slice(0, 5)}`)
    await new Promise((resolve) => process.stderr.write(`${TOKEN.slice(5)}\u001b[2J\n`, resolve))
    for (let count = 0; count < mebibytes; count++)
      await new Promise((resolve) => process.stderr.write(mebibyte, resolve))
    yield say("logged")
  }
}

const step = { type: "object", properties: { dryRun: { type: "boolean" } }, additionalProperties: true }
const inputSchema = { ...step, properties: { ...step.properties, steps: { type: "array", items: step } } }
const tools = [...Object.keys(results), "cut", "gateway"].map((name) => ({ name, inputSchema }))
const list = JSON.stringify({ ...cacheable, tools }).replace('"type"', '"maxProperties":9223372036854775807,"type"')

const pages = {
  empty: [],
  many: Array.from({ length: 500 }, () => tools[0]),
  long: [{ ...tools[0], description: mebibyte }]
}

const refusals = CURRENT
  ? {
      initialize: { code: -32022, message: "Unsupported", data: { supported: ["2026-07-28"], requested: "2025-11-25" } }
    }
  : { "server/discover": { code: -32601, message: "Method not found" } }

async function* answer({ id, method, params }) {
  const error = params?.name === "gateway" ? params.arguments : refusals[method]
  if (error) return yield JSON.stringify({ jsonrpc: "2.0", id, error })
  // Python's SDK writes the id first, and TypeScript's last.
  const isFirst = params?.arguments?.idFirst
  yield isFirst ? `{"jsonrpc": "2.0", "id": ${JSON.stringify(id)}, "result": ` : '{"result":'
  if (method === "initialize") {
    yield JSON.stringify({ ...params, capabilities: { tools: {} }, serverInfo: params.clientInfo })
  } else if (method === "server/discover") {
    yield JSON.stringify({ ...cacheable, supportedVersions: ["2026-07-28"], capabilities: { tools: {} } })
  } else if (method === "tools/list")
    yield LIST ? JSON.stringify({ ...cacheable, tools: pages[LIST], nextCursor: "more" }) : list
  else yield* results[params.name](params.arguments)
  yield isFirst ? "}" : `,"jsonrpc":"2.0","id":${JSON.stringify(id)}}`
}

const turnOf = ({ params }) => (params?.name === "afterBig" ? once(big, "asked") : Promise.resolve())
const note = ({ params }) => params?.name === "big" && big.dispatchEvent(new Event("asked"))

if (form === "json" || form === "events") {
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end()
    const message = JSON.parse(Buffer.concat(await request.toArray()))
    if (message.id === undefined) return response.writeHead(202).end()
    note(message)
    await turnOf(message)
    response.writeHead(200, { "content-type": form === "json" ? "application/json" : "text/event-stream" })
    if (message.params?.name === "cut") return response.write(" ", () => response.destroy())
    if (form === "events") response.write("event: message\ndata: ")
    await pipeline(Readable.from(answer(message)), response, { end: false }).catch(() => {})
    response.end("\n\n")
  })
  server.listen(0, "127.0.0.1", () => console.log(server.address().port))
} else {
  // STARTS is a file that counts the processes. FIRST is what the first does when it is asked for its versions.
  if (STARTS) appendFileSync(STARTS, ".")
  let writing = Promise.resolve()
  const write = async (message) => {
    if (message.params?.name === "cut") process.exit(1)
    for await (const piece of answer(message)) if (!process.stdout.write(piece)) await once(process.stdout, "drain")
    process.stdout.write("\n")
  }
  const lines = createInterface({ input: process.stdin }).on("close", () => process.exit())
  lines.on("line", async (line) => {
    const message = JSON.parse(line)
    if (message.id === undefined) return
    if (FIRST && message.method === "server/discover" && statSync(STARTS).size === 1)
      return FIRST === "exit" && process.exit(1)
    await turnOf(message)
    writing = writing.then(() => write(message))
    note(message)
  })
}
