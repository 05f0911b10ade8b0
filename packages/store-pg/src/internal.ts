// What only the other packages of this repository need. It promises nothing.
export { openPool } from "./pool.ts"
export { tlsFailureOf } from "./tls/failures.ts"
