import { createServer, type ServerResponse } from "node:http"
import { onLoopback } from "../loopback.ts"
import { streamedReply, wholeReply } from "./reply.ts"
import { readRequest } from "./request.ts"

export interface Counts {
  whole: number
  streamed: number
  probes: number
  refused: number
}

const send = (response: ServerResponse, status: number, type: string, body: string) =>
  response.writeHead(status, { "content-type": type }).end(body)

const fail = (response: ServerResponse, status: number, message: string) =>
  send(response, status, "application/json", JSON.stringify({ error: { message, type: "invalid_request_error" } }))

/** A chat completions server on loopback that answers at once. `GET /counts` tells what it has answered. */
export const listen = async () => {
  const counts: Counts = { whole: 0, streamed: 0, probes: 0, refused: 0 }

  const complete = (text: string, response: ServerResponse) => {
    try {
      const request = readRequest(text)
      const serial = counts.whole + counts.streamed
      counts[request.isProbe ? "probes" : request.stream ? "streamed" : "whole"]++
      if (request.stream) send(response, 200, "text/event-stream", streamedReply(request, serial))
      else send(response, 200, "application/json", wholeReply(request, serial))
    } catch (error) {
      counts.refused++
      fail(response, 400, String(error))
    }
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    if (request.url === "/counts") return void send(response, 200, "application/json", JSON.stringify(counts))
    if (request.method !== "POST" || request.url !== "/v1/chat/completions")
      return void fail(response, 404, "Not found.")
    const chunks: Array<Buffer> = []
    request.on("data", (chunk) => chunks.push(chunk))
    request.on("end", () => complete(Buffer.concat(chunks).toString(), response))
  })
  return onLoopback(server)
}
