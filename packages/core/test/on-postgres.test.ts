import { onPostgres } from "../../../test-support/everyStore.ts"
import { behaviour } from "./behaviour/index.ts"

onPostgres(behaviour)
