import { MemoryStore } from "@effect-swarm/core"
import { describe } from "vitest"
import { onMemory } from "../../../test-support/everyStore.ts"
import { copyRaces } from "./behaviour/copies.ts"
import { sharing } from "./behaviour/followers.ts"
import { behaviour } from "./behaviour/index.ts"
import { worldOn } from "./support.ts"

onMemory(behaviour)

describe("followers", () => sharing(worldOn(() => MemoryStore.layer)))
describe("copies", () => copyRaces(worldOn(() => MemoryStore.layer)))
