// What only the stores and the command of this repository need. It promises nothing.
export * as StoreAddress from "./StoreAddress.ts"
export * as TlsFault from "./TlsFault.ts"
