import type { DurationInput } from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { expecting, faultsOf, Key, must, reveal, satisfying, type Secret, Span } from "../Options.ts"
import { InvalidMcpOptions } from "./Errors.ts"

export interface Options {
  /** The server's names of the only tools to take. Left out, all are taken. */
  readonly allow?: ReadonlyArray<string>
  /** Goes before each name, to tell apart the tools of two servers. */
  readonly prefix?: string | undefined
  /** Takes a tool that the server calls read-only or idempotent to be `idempotent`. Default false. */
  readonly trustHints?: boolean | undefined
  /** Each tool's `timeout`. Default one minute. */
  readonly timeout?: DurationInput | undefined
  /** The longest wait for the server to start, and for its list of tools. Default one minute. */
  readonly connectTimeout?: DurationInput | undefined
}

export interface StdioOptions extends Options {
  /** A program, which is run without a shell. */
  readonly command: string
  readonly args?: ReadonlyArray<string> | undefined
  /** The server inherits only a few variables, such as `PATH` and `HOME`. These are added. */
  readonly env?: Readonly<Record<string, Secret>> | undefined
  readonly cwd?: string | undefined
}

export interface HttpOptions extends Options {
  /** The server's endpoint, such as `https://example.com/mcp`. */
  readonly url: string
  readonly headers?: Readonly<Record<string, Secret>> | undefined
}

const Strings = Schema.Array(Schema.String)
const secrets = <A, I>(value: Schema.Schema<A, I>) => Schema.Record({ key: Schema.String, value })
const HeaderValue = Key.pipe(Schema.filter((value) => /^[ -~]*$/.test(reveal(value))))

const Endpoint = satisfying(
  (url) => typeof url === "string" && /^https?:\/\/[^/@?#]+([/?]|$)/i.test(url) && URL.canParse(url)
)

const common = {
  // A list that was meant to be there, and is undefined, must not give every tool.
  allow: Schema.optionalWith(must(Strings, "an array of tool names, or left out to take them all"), { exact: true }),
  prefix: expecting(Schema.String.pipe(Schema.pattern(/^[\w-]*$/)), "made of letters, digits, _ and -"),
  trustHints: expecting(Schema.Boolean, "true or false"),
  timeout: expecting(Span, 'a positive duration, such as "90 seconds"'),
  connectTimeout: expecting(Span, 'a positive duration, such as "90 seconds"')
}

const checker =
  <A, I>(schema: Schema.Schema<A, I>) =>
  (options: unknown): Effect.Effect<void, InvalidMcpOptions> => {
    const faults = faultsOf(schema, options)
    return faults ? new InvalidMcpOptions({ message: `Bad MCP options: ${faults}.` }) : Effect.void
  }

export const checkStdio = checker(
  Schema.Struct({
    ...common,
    command: must(Schema.NonEmptyString, "the name or path of a program"),
    args: expecting(Strings, "an array of strings"),
    env: expecting(secrets(Key), "an object of strings or Redacted strings"),
    cwd: expecting(Schema.NonEmptyString, "a folder's path")
  })
)

export const checkHttp = checker(
  Schema.Struct({
    ...common,
    url: must(Endpoint, "an http or https URL with no credentials, such as http://localhost:3000/mcp"),
    headers: expecting(secrets(HeaderValue), "an object of strings or Redacted strings, each one line of ASCII")
  })
)
