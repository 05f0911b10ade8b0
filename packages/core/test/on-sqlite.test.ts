import { onSqlite } from "../../../test-support/everyStore.ts"
import { behaviour } from "./behaviour/index.ts"

onSqlite(behaviour)
