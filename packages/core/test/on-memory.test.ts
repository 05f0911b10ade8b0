import { MemoryStore } from "@effect-swarm/core"
import { behaviour } from "./behaviour/index.ts"

behaviour(() => MemoryStore.layer)
