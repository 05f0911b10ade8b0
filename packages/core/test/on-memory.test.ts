import { onMemory } from "../../../test-support/everyStore.ts"
import { behaviour } from "./behaviour/index.ts"

onMemory(behaviour)
