import { onRedis } from "../../../test-support/everyStore.ts"
import { behaviour } from "./behaviour/index.ts"

onRedis(behaviour)
