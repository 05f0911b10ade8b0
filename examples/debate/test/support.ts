import { once } from "node:events"
import { cpSync } from "node:fs"
import { createServer } from "node:http"
import { join } from "node:path"
import { json } from "node:stream/consumers"
import { repository, workspace } from "../../../packages/cli/test/support.ts"

/** A workspace with a copy of an example as `example`, in which `files` replace its own. */
export const copyOf = (test, name: string, files: Record<string, string> = {}, env = {}) => {
  const space = workspace(test, {}, env)
  cpSync(join(repository, "examples", name), join(space.cwd, "example"), { recursive: true })
  for (const [path, content] of Object.entries(files)) space.write(`example/${path}`, content)
  return space
}

/** An OpenAI-compatible server on loopback. `reply` gives text, `{ name, arguments }` for a call, or an HTTP status. */
export const provider = async ({ onTestFinished }, reply) => {
  const requests = []
  const server = createServer(async (request, response) => {
    if (request.method === "GET") return void response.writeHead(404).end()
    const body = await json(request)
    requests.push(body)
    const answer = reply(body)
    response.setHeader("content-type", "application/json")
    if (typeof answer === "number") return response.writeHead(answer).end('{"error":{"message":"No such model."}}')
    const call = { name: answer.name, arguments: JSON.stringify(answer.arguments) }
    const choice = answer.name
      ? { message: { tool_calls: [{ id: "call", type: "function", function: call }] }, finish_reason: "tool_calls" }
      : { message: { content: answer }, finish_reason: "stop" }
    response.end(JSON.stringify({ choices: [choice], usage: { prompt_tokens: 10, completion_tokens: 5 } }))
  }).listen(0, "127.0.0.1")
  await once(server, "listening")
  onTestFinished(() => void server.close())
  return { requests, env: { OPENAI_COMPATIBLE_BASE_URL: `http://127.0.0.1:${server.address().port}/v1` } }
}
