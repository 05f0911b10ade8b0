import type { StoreError } from "@effect-swarm/core"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Client, PoolClient } from "pg"
import { toStoreError } from "./Faults.ts"

export interface Loan {
  readonly client: PoolClient
  readonly giveBack: () => void
}

/** A pool, whoever owns it. */
export interface Source {
  /** Rejects with the driver's error. */
  readonly borrow: () => Promise<Loan>
  /** Called when a caller has given up waiting for a connection. */
  readonly onStarved?: () => void
}

/** One use of a connection. `onSevered` follows if that had to be closed under it. */
export interface Use<A, E> {
  readonly start: (client: PoolClient, end: (result: Effect.Effect<A, E>, isSound: boolean) => void) => void
  readonly onSevered?: (client: PoolClient) => void
}

export interface Lending {
  /**
   * An interrupted caller leaves at once, and puts all connections in doubt. Its own is closed unless the use soon ends.
   */
  readonly lend: <A, E>(use: Use<A, E>) => Effect.Effect<A, E | StoreError>
  /** From now on, each open connection must answer before its next use. With `isDemoted`, it must be able to write too. */
  readonly doubt: (isDemoted?: boolean) => void
  /** Calls the listener at each doubt, until the function that it gives is called. */
  readonly onDoubt: (listener: () => void) => () => void
}

/** The milliseconds after which a connection in doubt counts as silent. It must fit in the bound of a repeated call. */
const patience = 200

export const ignore = (): void => {}

export const readOnlyProbe = "SELECT current_setting('transaction_read_only') AS read_only"

/** `end` alone waits for the server to close its side. */
export const sever = (client: Pick<Client, "end" | "connection">): void => {
  client.end().catch(ignore)
  client.connection?.stream.destroy()
}

const discard = ({ client, giveBack }: Loan) => {
  sever(client)
  giveBack()
}

/** A reply that is already here, as after a stall of this process, is read first. */
const after = (millis: number, act: () => void) => setTimeout(() => setImmediate(act), millis)

const isNew = (client: PoolClient) => !Predicate.hasProperty(client, "_poolUseCount")

/** Hands out a pool's connections, and keeps those that went silent from being used. */
export const make = (source: Source): Lending => {
  const listeners = new Set<() => void>()
  /** How many doubts there had been when each connection last answered. */
  const heard = new WeakMap<PoolClient, number>()
  let doubts = 0
  let needsPrimary = false

  const doubt = (isDemoted = false) => {
    doubts++
    needsPrimary ||= isDemoted
    for (const listener of listeners) listener()
  }

  const answers = (client: PoolClient) =>
    new Promise<boolean>((resolve) => {
      const timer = after(patience, () => resolve(false))
      void client
        .query(readOnlyProbe)
        .then(
          ({ rows }) => resolve(!needsPrimary || rows[0].read_only === "off"),
          () => resolve(false)
        )
        .finally(() => clearTimeout(timer))
    })

  // Connections fail together, so after one has, the others in doubt go untested.
  const borrowSound = async (isWanted: () => boolean) => {
    for (let hasFailed = false; isWanted(); hasFailed = true) {
      const loan = await source.borrow()
      const { client } = loan
      if ((heard.get(client) ?? 0) === doubts || isNew(client)) return loan
      if (!hasFailed && (await answers(client))) return (heard.set(client, doubts), loan)
      discard(loan)
    }
    return undefined
  }

  const lend = <A, E>({ onSevered, start }: Use<A, E>) =>
    Effect.async<A, E | StoreError>((resume) => {
      let isWanted = true
      let abandon = source.onStarved ?? ignore
      const begin = (loan: Loan) => {
        const startedAt = performance.now()
        let [isOver, timer]: [boolean, NodeJS.Timeout?] = [false]
        const end = (isSound: boolean) => {
          if (isOver) return false
          isOver = true
          clearTimeout(timer)
          if (isSound) heard.set(loan.client, doubts)
          if (isSound) loan.giveBack()
          else discard(loan)
          return true
        }
        abandon = () => {
          if (isOver) return
          doubt()
          timer = after(
            Math.max(0, startedAt + patience - performance.now()),
            () => end(false) && onSevered?.(loan.client)
          )
        }
        start(loan.client, (result, isSound) => end(isSound) && resume(result))
      }
      borrowSound(() => isWanted).then(
        (loan) => loan && (isWanted ? begin(loan) : loan.giveBack()),
        (cause) => resume(Effect.fail(toStoreError(cause)))
      )
      return Effect.sync(() => {
        isWanted = false
        abandon()
      })
    })

  return {
    lend,
    doubt,
    onDoubt: (listener) => {
      listeners.add(listener)
      return () => void listeners.delete(listener)
    }
  }
}
