// An MCP server on the official SDK. It speaks stdio, or with the argument "http" prints the loopback port it took.
import { Server } from "@modelcontextprotocol/sdk/server/index.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js"
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { createServer } from "node:http"

const say = (text) => ({ content: [{ type: "text", text }] })
const sessions = new Map()
const [hung, aborted] = [0, 1].map(() => {
  const latch = {}
  latch.opened = new Promise((resolve) => (latch.open = resolve))
  return latch
})

const handlers = {
  add: ({ a, b }) => say(String(a + b)),
  "files.chart": () => ({
    content: [
      { type: "text", text: "Sales" },
      { type: "image", mimeType: "image/png", data: "iVBORw==" },
      { type: "resource", resource: { uri: "memo:a", text: "A memo" } },
      { type: "resource", resource: { uri: "memo:b", blob: "AAE=" } }
    ]
  }),
  structured: () => ({ content: [], structuredContent: { total: 3 } }),
  refuse: () => ({ ...say(`No such order.\nToken ${process.env.TOKEN}`), isError: true }),
  throw: () => Promise.reject(new Error(`Broke on ${process.env.TOKEN}`)),
  hang: async (_, { signal }) => {
    hung.open()
    await once(signal, "abort")
    aborted.open()
    return say("late")
  },
  untilHung: () => hung.opened.then(() => say("hung")),
  untilAborted: () => aborted.opened.then(() => say("aborted")),
  die: () => process.exit(1),
  forget: () => (sessions.clear(), say("forgotten")),
  about: () => say(JSON.stringify({ pid: process.pid, env: Object.keys(process.env), sessions: sessions.size })),
  ...(process.env.EXTRA_TOOL && { [process.env.EXTRA_TOOL]: () => say("extra") })
}

const details = {
  add: {
    description: "Adds two numbers.",
    inputSchema: { type: "object", properties: { a: { type: "number" }, b: { type: "number" } }, required: ["a", "b"] },
    annotations: { idempotentHint: true }
  },
  about: { annotations: { readOnlyHint: true } },
  die: { annotations: { idempotentHint: true } }
}

const tools = Object.keys(handlers).map((name) => ({ name, inputSchema: { type: "object" }, ...details[name] }))

const serve = (transport) => {
  const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: {} } })
  server.setRequestHandler(ListToolsRequestSchema, ({ params }) =>
    params?.cursor ? { tools: tools.slice(4) } : { tools: tools.slice(0, 4), nextCursor: "rest" }
  )
  server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) => handlers[params.name](params.arguments, extra))
  return server.connect(transport)
}

if (process.argv[2] === "http") {
  const server = createServer(async (request, response) => {
    const { authorization, "mcp-session-id": id } = request.headers
    if (authorization !== `Bearer ${process.env.TOKEN}`) {
      return response.writeHead(401).end(`Unknown token ${authorization?.slice(7)}`)
    }
    if (id) return sessions.get(id)?.handleRequest(request, response) ?? response.writeHead(404).end()
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
      onsessionclosed: (id) => sessions.delete(id)
    })
    await serve(transport)
    await transport.handleRequest(request, response)
  })
  server.listen(0, "127.0.0.1", () => console.log(server.address().port))
} else {
  await serve(new StdioServerTransport())
}
