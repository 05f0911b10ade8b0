import { skipToken, useQuery } from "@tanstack/react-query"
import type { Head } from "../../../src/Api.ts"
import { about, call, failedWith } from "./Api.ts"

interface Batch {
  readonly sequences: Array<number>
  readonly reply: Promise<{ readonly bodies: Readonly<Record<string, unknown>> }>
}

const batchSize = 100

/** The request that is being gathered, by the run's uid. */
const batches = new Map<string, Batch>()

const ask = (head: Head, sequences: ReadonlyArray<number>) => call((api) => api.bodies(about(head, { sequences })))

const open = (head: Head): Batch => {
  const sequences: Array<number> = []
  const reply = new Promise((resume) => setTimeout(resume, 8)).then(() => {
    if (batches.get(head.uid)?.sequences === sequences) batches.delete(head.uid)
    return ask(head, sequences)
  })
  return { sequences, reply }
}

/** Bodies that are asked for together share a request, unless they are too large. An event without one gives null. */
const load = async (head: Head, sequence: number) => {
  const gathering = batches.get(head.uid)
  const batch = gathering && gathering.sequences.length < batchSize ? gathering : open(head)
  batches.set(head.uid, batch)
  batch.sequences.push(sequence)
  const { bodies } = await batch.reply.catch((error: unknown) =>
    failedWith(error, "ReplyTooLarge") ? ask(head, [sequence]) : Promise.reject(error)
  )
  return bodies[sequence] ?? null
}

/** An event's body, which never changes. The caller names the type that the event's kind gives it. */
export const useBody = <A = unknown>(head: Head, sequence: number | undefined) =>
  useQuery({
    queryKey: ["body", head.uid, sequence],
    queryFn: sequence === undefined ? skipToken : () => load(head, sequence) as Promise<A>,
    staleTime: Infinity,
    gcTime: 60_000,
    structuralSharing: false,
    refetchInterval: ({ state }) => state.status === "error" && 2000
  })
