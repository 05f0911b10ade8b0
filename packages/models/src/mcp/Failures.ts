import { Secrets } from "@effect-swarm/core/internal"
import * as Mcp from "@modelcontextprotocol/client"
import * as Data from "effect/Data"
import { transportFault } from "../Faults.ts"
import type { TooLarge } from "../Limits.ts"
import { scrub } from "../Secrets.ts"
import { McpResultTooLarge, McpToolFailed, McpUnavailable } from "./Errors.ts"
import type { Server } from "./Servers.ts"
import { unreadableReplyIn } from "./UnreadableReply.ts"

/** A call was sent and never answered, so it may have taken effect. */
export class ReplyLost extends Data.TaggedError("ReplyLost")<{ readonly error: McpUnavailable }> {}

export type Failure = McpToolFailed | McpResultTooLarge | McpUnavailable | ReplyLost

export const statusOf = (error: unknown): number => (error instanceof Mcp.SdkHttpError ? error.status : 0)

export const unavailable = (server: Server, what: string, error: unknown): McpUnavailable => {
  const status = statusOf(error) > 0 ? `${statusOf(error)}: ` : ""
  const detail = scrub(unreadableReplyIn(error)?.detail ?? transportFault(error).detail, server.secrets)
  return new McpUnavailable({ message: `${server.label} ${what} (${status}${detail}). ${server.remedy}` })
}

export const floodOf = ({ message }: TooLarge): string => `it was stopped for a message of ${message}`

/**
 * A gateway passes on its own SDK's error when it has lost the server behind it. Only version 1's timeout has a code
 * of its own. The others share theirs with any error.
 */
const isLostBehind = ({ code, message }: Mcp.ProtocolError) =>
  code === -32_001 ||
  (code === -32_000 && message.endsWith("Connection closed")) ||
  (code === Mcp.INTERNAL_ERROR && ["Connection closed", "Request timed out"].includes(message))

/** What a call's error means for whether the call ran. */
export const failureOf = (server: Server, flood: TooLarge | undefined, error: unknown): Failure => {
  const unreadable = unreadableReplyIn(error)
  if (unreadable?.isAnswered) {
    return new McpResultTooLarge({
      message: `${server.label} took the call, but ${unreadable.detail}. If the call changes something, it may have done so: don't repeat it. Otherwise ask for less.`
    })
  }
  if (error instanceof Mcp.ProtocolError && !unreadable && !isLostBehind(error)) {
    return new McpToolFailed({ message: Secrets.cleaner(server.secrets)(`MCP error ${error.code}: ${error.message}`) })
  }
  if (error instanceof Mcp.SdkError && error.code === Mcp.SdkErrorCode.CapabilityNotSupported) {
    return new McpToolFailed({
      message: `${server.label} needs elicitation, sampling or roots to finish the call, and they aren't supported.`
    })
  }
  const status = statusOf(error)
  // A proxy gives 408 or 499 for a call that it passed on and stopped waiting for.
  const refused =
    (status >= 300 && status < 499 && status !== 408) ||
    error instanceof Mcp.InsufficientScopeError ||
    transportFault(error)._tag !== "Lost"
  if (refused) return unavailable(server, "did not take the call", error)
  return new ReplyLost({ error: unavailable(server, "gave no usable reply", flood ? floodOf(flood) : error) })
}
