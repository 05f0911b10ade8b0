import * as Predicate from "effect/Predicate"

/** The codes with which Node, undici, axios and the database drivers report a request that got no whole reply. */
const codes =
  /^(ECONNRESET|ECONNABORTED|EPIPE|ETIMEDOUT|ESOCKETTIMEDOUT|ERR_STREAM_PREMATURE_CLOSE|ERR_HTTP2_(STREAM|SESSION)_\w+|HPE_\w+|UND_ERR_(SOCKET|HEADERS_TIMEOUT|BODY_TIMEOUT|RES_CONTENT_LENGTH_MISMATCH)|PROTOCOL_CONNECTION_LOST|CONNECTION_CLOSED|08006)$/

/** What a handler's own deadline, such as `AbortSignal.timeout` or `Effect.timeout`, ends a request with. */
const names = /^(AbortError|TimeoutError|TimeoutException|APIConnectionTimeoutError|SocketClosedUnexpectedlyError)$/

/** node-postgres and ioredis give these errors no code. */
const messages = /^(Connection terminated unexpectedly|Query read timeout|Command timed out)$/

const mostErrors = 50

const field = (error: unknown, name: string) => (Predicate.hasProperty(error, name) ? error[name] : undefined)

const matches = (pattern: RegExp, text: unknown) => typeof text === "string" && pattern.test(text)

const isBreak = (error: unknown) =>
  field(error, "syscall") !== "connect" &&
  (matches(codes, field(error, "code")) ||
    matches(messages, field(error, "message")) ||
    // A command that was killed, as by the `timeout` of `execFile`.
    matches(/^SIG[A-Z]+$/, field(error, "signal")) ||
    [field(error, "_tag"), field(error, "name"), error?.constructor?.name].some((name) => matches(names, name)))

/** Whether an error, or one that it wraps, says that a connection broke after it was made, so that nobody knows if its request took effect. */
export const brokeOff = (thrown: unknown): boolean => {
  const errors = new Set([thrown])
  try {
    for (const error of errors) {
      if (isBreak(error)) return true
      const wrapped = ["cause", "error", "errors", "detail"].flatMap((name) => field(error, name) ?? [])
      for (const inner of wrapped) if (errors.size < mostErrors) errors.add(inner)
    }
  } catch {
    // An error whose getters throw is an error like any other.
  }
  return false
}
