import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { SqliteStore } from "@effect-swarm/store-sqlite"
import { afterAll } from "@effect/vitest"
import { behaviour } from "./behaviour/index.ts"

const folder = mkdtempSync(join(tmpdir(), "swarm-engine-"))
let files = 0

afterAll(() => rmSync(folder, { recursive: true }))

behaviour(() => SqliteStore.layer({ path: join(folder, `${files++}.db`) }))
