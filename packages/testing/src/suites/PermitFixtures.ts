import { PermitStore } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import assert from "node:assert/strict"
import { randomUUID } from "node:crypto"
import { assertBetween, newLease, newUid } from "./Fixtures.ts"

type Operation = PermitStore.Operation

export const hour = 3_600_000

export interface TakeOptions {
  readonly scope?: string
  readonly ttl?: number
  readonly token?: string
  readonly isUrgent?: boolean
}

/** A case's own tickets and keys, by short names. What it sees of a store leaves out those of other cases. */
const makeDesk = (store: PermitStore.PermitStore) => {
  const [own, uid, { token }] = [`${randomUUID()}-`, newUid(), newLease()]
  const taken = new Set<string>()
  const idOf = (name: string) => own + name
  const isOwn = (text: string) => text.startsWith(own)
  const nameOf = (text: string) => (isOwn(text) ? text.slice(own.length) : text)
  const leaseOf = (options: TakeOptions) => ({ token: options.token ?? token, ttl: options.ttl ?? hour })
  const runOf = (name: string, scope = "s") => ({ scope: own + scope, runId: name, uid })

  const exchange = (...operations: ReadonlyArray<Operation>) =>
    Effect.map(store.exchange(operations), ({ offers, standings }) => {
      assert.equal(standings.length, operations.length)
      return { standings, offers: offers.filter(({ id }) => isOwn(id)) }
    })

  const textOf = (standing: PermitStore.Standing) =>
    standing._tag === "Waiting" ? `Waiting ${nameOf(standing.key)}` : standing._tag

  return {
    store,
    taken,
    idOf,
    runOf,
    exchange,
    /** Both keys and scopes get the case's prefix. */
    key: idOf,

    take: (
      name: string,
      needs: PermitStore.Need | ReadonlyArray<PermitStore.Need>,
      options: TakeOptions = {}
    ): Operation => {
      taken.add(name)
      const ticket = { id: idOf(name), needs: [needs].flat() }
      return {
        _tag: "Take",
        run: runOf(name, options.scope),
        ticket,
        lease: leaseOf(options),
        isUrgent: options.isUrgent
      }
    },
    renew: (name: string, options: TakeOptions = {}): Operation => ({
      _tag: "Renew",
      id: idOf(name),
      lease: leaseOf(options)
    }),
    release: (name: string, rest?: { key?: string | undefined; tokens?: number; isUnused?: boolean }): Operation => ({
      _tag: "Release",
      id: idOf(name),
      ...rest
    }),

    /** Each standing as text, and then "Offer NAME" for each offer, sorted. */
    outcome: (...operations: ReadonlyArray<Operation>) =>
      Effect.map(exchange(...operations), ({ offers, standings }) => [
        ...standings.map(textOf),
        ...offers.map(({ id }) => `Offer ${nameOf(id)}`).toSorted()
      ]),

    /** "KEY SCOPE HOLDERS/WAITERS" for each use, sorted. */
    uses: Effect.map(store.keys(), (uses) =>
      uses
        .filter(({ scope }) => isOwn(scope))
        .map(({ holders, key, scope, waiters }) => `${nameOf(key)} ${nameOf(scope)} ${holders}/${waiters}`)
        .toSorted()
    )
  }
}

export type Desk = ReturnType<typeof makeDesk>

/** Its tickets are released as the scope closes, so that their offers don't reach other cases. */
export const deskOf = (store: PermitStore.PermitStore): Effect.Effect<Desk, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => makeDesk(store)),
    ({ exchange, release, taken }) => Effect.orDie(exchange(...Array.from(taken, (name) => release(name))))
  )

/** A case about a `PermitStore`. */
export const withPermits = (body: (desk: Desk) => Effect.fn.Return<void, unknown, Scope.Scope>) =>
  PermitStore.PermitStore.pipe(Effect.flatMap(deskOf), Effect.flatMap(Effect.fnUntraced(body)))

export const holdBack = (key: string, millis: number): Operation => ({ _tag: "HoldBack", key, millis })

export const told = ({ at, id }: PermitStore.Offer): Extract<Operation, { readonly _tag: "Told" }> => ({
  _tag: "Told",
  id,
  at,
  ttl: hour
})

/** Checks the `startsIn` of each standing that has one. An exchange has one time, so within it they are exact but for rounding. */
export const assertStarts = ({ standings }: PermitStore.Exchanged, expected: ReadonlyArray<number>) => {
  const starts = standings.flatMap((standing) => ("startsIn" in standing ? [standing.startsIn] : []))
  assert.equal(starts.length, expected.length, `the starts are ${starts}`)
  expected.forEach((start, index) => assertBetween(starts[index], start - 1, start + 1))
}
