import type { PermitStore, RunRef } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { rowsOf } from "./Counts.ts"
import { permitKeys } from "./lua/CountScripts.ts"
import { exchange } from "./lua/PermitScript.ts"
import { digest } from "./Script.ts"
import type { Server } from "./Server.ts"

const { Array: List, Literal, NumberFromString: Count, String: Text, Tuple, Union } = Schema

const Key = Schema.parseJson(Text)

const Run = Schema.parseJson(Schema.Struct({ scope: Text, runId: Text, uid: Text }))

const Standing = Union(Tuple(Literal("None")), Tuple(Literal("Waiting"), Key), Tuple(Literal("Booked", "Held"), Count))

const Exchanged = Tuple(List(Standing), List(Tuple(Run, Text, Count)))

const KeyUse = Tuple(Key, Run, Count, Count, Count)

/** JSON has no infinity. */
const finite = (number: number | undefined) => number && Math.min(number, Number.MAX_VALUE)

/** cjson can't hold every string, so a key travels as its JSON text. */
const named = (key: string) => ({ key: digest(key), name: JSON.stringify(key) })

const emptyKey = named("")

const needOf = ({ concurrency, gap, key, tokens, tolerance }: PermitStore.Need) => ({
  ...named(key),
  concurrency: finite(concurrency),
  gap: finite(gap),
  tokens: tokens && { amount: finite(tokens.amount), limit: finite(tokens.limit), span: finite(tokens.span) },
  tolerance: finite(tolerance)
})

const ownerOf = ({ runId, scope, uid }: RunRef) => ({
  run: JSON.stringify({ scope, runId, uid }),
  scope: digest(scope)
})

const fieldsOf = (operation: PermitStore.Operation) => {
  switch (operation._tag) {
    case "Take": {
      const { isUrgent, lease, run, ticket } = operation
      return { ...ownerOf(run), id: ticket.id, needs: ticket.needs.map(needOf), lease, isUrgent }
    }
    case "Release": {
      const { id, isUnused, key, tokens } = operation
      return { id, isUnused, key: key === undefined ? undefined : digest(key), tokens: finite(tokens) }
    }
    case "HoldBack":
      return { ...named(operation.key), millis: Math.min(operation.millis, Number.MAX_SAFE_INTEGER) }
    default:
      return operation
  }
}

const toStanding = (reply: typeof Standing.Type): PermitStore.Standing =>
  reply[0] === "None"
    ? { _tag: "None" }
    : reply[0] === "Waiting"
      ? { _tag: "Waiting", key: reply[1] }
      : { _tag: reply[0], startsIn: reply[1] }

export const make = (server: Server): PermitStore.PermitStore => ({
  exchange: (operations) =>
    server
      .run(exchange, {
        input: { emptyKey, operations: operations.map((each) => ({ ...fieldsOf(each), tag: each._tag })) },
        reply: Exchanged
      })
      .pipe(
        Effect.map(([standings, offers]) => ({
          standings: standings.map(toStanding),
          offers: offers.map(([run, id, at]) => ({ run, id, at }))
        }))
      ),

  keys: (scopes) =>
    Effect.map(rowsOf(server, permitKeys, KeyUse, scopes), (rows) =>
      rows.map(([key, { scope }, holders, waiters, heldBackFor]) => ({ key, scope, holders, waiters, heldBackFor }))
    )
})
