type Dispatcher = NonNullable<RequestInit["dispatcher"]>

/** Where Node keeps its dispatcher, and `setGlobalDispatcher` puts an application's own, such as a proxy. */
export const globalDispatcher = (): Dispatcher => Reflect.get(globalThis, Symbol.for("undici.globalDispatcher.1"))

export const noTimeouts = { headersTimeout: 0, bodyTimeout: 0 }

const dispatch: Dispatcher["dispatch"] = (options, handler) =>
  globalDispatcher().dispatch({ ...options, ...noTimeouts }, handler)

const dispatcher = { dispatch } as Dispatcher

/** `fetch` without its five-minute limits on a response's headers and on gaps in its body. The caller sets its own. */
export const patientFetch: typeof fetch = (input, init) => fetch(input, { dispatcher, ...init })
