// What only the other packages of this repository need. It promises nothing.
export { openPool } from "./Pool.ts"
export { tlsFailureOf } from "./tls/Failures.ts"
