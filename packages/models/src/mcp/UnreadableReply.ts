// The SDK leaves a request waiting if its answer can't be read. So the transports hand it an error in that answer's place.
import { type JSONRPCMessage, ProtocolError, type RequestId } from "@modelcontextprotocol/client"
import * as Schema from "effect/Schema"
import { TooLarge } from "../Limits.ts"

const UnreadableReply = Schema.TaggedStruct("effect-swarm/UnreadableReply", {
  isAnswered: Schema.Boolean,
  detail: Schema.String
})

const isStandIn = Schema.is(UnreadableReply)

export const unreadableReplyTo = (id: RequestId, cause: unknown): JSONRPCMessage => {
  const isAnswered = cause instanceof TooLarge
  const detail = isAnswered ? `its answer has ${cause.message}` : "the connection ended before the answer"
  return { jsonrpc: "2.0", id, error: { code: 0, message: detail, data: UnreadableReply.make({ isAnswered, detail }) } }
}

export const unreadableReplyIn = (error: unknown): typeof UnreadableReply.Type | undefined =>
  error instanceof ProtocolError && isStandIn(error.data) ? error.data : undefined
