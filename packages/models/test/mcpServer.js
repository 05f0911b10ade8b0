// An MCP server on the official SDKs. It speaks stdio, or with the argument "http" prints the loopback port it took.
// SPEAKS is "current" or "both" for SDK 2. Otherwise it is on SDK 1, and SPEAKS may name the only version that it takes.
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { createServer } from "node:http"

const { FORGOTTEN, SPEAKS, TOKEN } = process.env
const say = (text) => ({ content: [{ type: "text", text }] })
let calls = 0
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
  refuse: () => ({ ...say(`No such order.\nToken ${TOKEN}`), isError: true }),
  throw: () => Promise.reject(new Error(`Broke on ${TOKEN}`)),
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
  about: (_, { version }) =>
    say(
      JSON.stringify({
        pid: process.pid,
        env: Object.keys(process.env),
        sessions: sessions.size,
        version,
        calls: ++calls
      })
    ),
  ...(process.env.EXTRA_TOOL && { [process.env.EXTRA_TOOL]: () => say("extra") })
}

const details = {
  add: {
    description: "Adds two numbers.",
    inputSchema: { type: "object", properties: { a: { type: "number" }, b: { type: "number" } }, required: ["a", "b"] },
    annotations: { idempotentHint: true }
  },
  // Its result breaks this schema. The call has run by then, so the model must still get the result.
  structured: { outputSchema: { type: "object", properties: { total: { type: "string" } } } },
  about: { annotations: { readOnlyHint: true } },
  die: { annotations: { idempotentHint: true } }
}

const tools = Object.keys(handlers).map((name) => ({ name, inputSchema: { type: "object" }, ...details[name] }))

const list = ({ params }) =>
  params?.cursor ? { tools: tools.slice(4) } : { tools: tools.slice(0, 4), nextCursor: "rest" }

const identity = [{ name: "test", version: "1" }, { capabilities: { tools: {} } }]

const onSdk2 = async (isHttp) => {
  const { createMcpHandler, Server } = await import("@modelcontextprotocol/server")
  const make = () => {
    const server = new Server(...identity)
    server.setRequestHandler("tools/list", list)
    server.setRequestHandler("tools/call", ({ params }, { mcpReq }) =>
      handlers[params.name](params.arguments, {
        signal: mcpReq.signal,
        version: mcpReq.envelope?.["io.modelcontextprotocol/protocolVersion"]
      })
    )
    return server
  }
  const options = SPEAKS === "current" ? { legacy: "reject" } : {}
  return isHttp
    ? (await import("@modelcontextprotocol/node")).toNodeHandler(createMcpHandler(make, options))
    : (await import("@modelcontextprotocol/server/stdio")).serveStdio(make, options)
}

const forgotten = (response) => {
  if (!FORGOTTEN) return response.writeHead(404).end()
  response.writeHead(400).end(JSON.stringify({ jsonrpc: "2.0", error: { code: -32000, message: FORGOTTEN } }))
}

const onSdk1 = async (isHttp) => {
  const { Server } = await import("@modelcontextprotocol/sdk/server/index.js")
  const Mcp = await import("@modelcontextprotocol/sdk/types.js")
  const serve = (transport) => {
    const server = new Server(...identity)
    let version
    server.setRequestHandler(Mcp.InitializeRequestSchema, ({ params }) => {
      version = SPEAKS ?? params.protocolVersion
      return { protocolVersion: version, serverInfo: identity[0], ...identity[1] }
    })
    server.setRequestHandler(Mcp.ListToolsRequestSchema, list)
    server.setRequestHandler(Mcp.CallToolRequestSchema, ({ params }, { requestInfo, signal }) =>
      handlers[params.name](params.arguments, {
        signal,
        version: isHttp ? requestInfo.headers["mcp-protocol-version"] : version
      })
    )
    return server.connect(transport)
  }
  if (!isHttp) return serve(new (await import("@modelcontextprotocol/sdk/server/stdio.js")).StdioServerTransport())
  const { StreamableHTTPServerTransport } = await import("@modelcontextprotocol/sdk/server/streamableHttp.js")
  return async (request, response) => {
    const id = request.headers["mcp-session-id"]
    if (id) return sessions.get(id)?.handleRequest(request, response) ?? forgotten(response)
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
      onsessionclosed: (id) => sessions.delete(id)
    })
    await serve(transport)
    await transport.handleRequest(request, response)
  }
}

const isHttp = process.argv[2] === "http"
const handle = await (SPEAKS === "current" || SPEAKS === "both" ? onSdk2 : onSdk1)(isHttp)

if (isHttp) {
  const server = createServer((request, response) => {
    const { authorization } = request.headers
    // A client could otherwise send a call on a connection to the process before a restart.
    response.shouldKeepAlive = false
    if (authorization === `Bearer ${TOKEN}`) return handle(request, response)
    response.writeHead(401).end(`Unknown token ${authorization?.slice(7)}`)
  })
  server.listen(Number(process.env.PORT ?? 0), "127.0.0.1", () => console.log(server.address().port))
}
