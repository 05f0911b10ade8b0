// One sample, in a process of its own: sample.ts WORKLOAD STORE ADDRESS
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { freshStore, storeNames } from "./stores.ts"
import { workloads } from "./workloads.ts"

const Arguments = Schema.Tuple(Schema.Literal(...Struct.keys(workloads)), Schema.Literal(...storeNames), Schema.String)
const [workload, store, address] = Schema.decodeUnknownSync(Arguments)(process.argv.slice(2))

console.log(JSON.stringify(await workloads[workload](() => freshStore(store, address))))
