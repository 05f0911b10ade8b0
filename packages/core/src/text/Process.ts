interface Process {
  readonly env?: Readonly<Record<string, string | undefined>>
  readonly getBuiltinModule?: (id: "node:v8") => { getHeapStatistics: () => { readonly heap_size_limit: number } }
}

/** Node's `process`. The machine also runs in a browser, which has none. */
export const process: Process | undefined = Reflect.get(globalThis, "process")
