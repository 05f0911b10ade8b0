import { setMaxListeners } from "node:events"
import { join } from "node:path"
import { freshName, type StoreName } from "../../stores.ts"

// Tracing is off unless one of these turns it on.
for (const name of Object.keys(process.env)) if (/^LANG(SMITH|CHAIN)_/.test(name)) delete process.env[name]

// Every live task listens to one signal, which Node would warn of.
setMaxListeners(0)

const sqlite = async (folder: string) => {
  const { SqliteSaver } = await import("@langchain/langgraph-checkpoint-sqlite")
  const checkpointer = SqliteSaver.fromConnString(join(folder, `${freshName()}.db`))
  // A read creates the tables.
  await checkpointer.getTuple({ configurable: { thread_id: "none" } })
  checkpointer.db.pragma("synchronous = FULL")
  return { checkpointer, close: async () => void checkpointer.db.close() }
}

const postgres = async (url: string) => {
  const { PostgresSaver } = await import("@langchain/langgraph-checkpoint-postgres")
  const checkpointer = PostgresSaver.fromConnString(url, { schema: freshName() })
  await checkpointer.setup()
  return { checkpointer, close: () => checkpointer.end() }
}

/** An empty checkpointer with its tables made. */
export const checkpointerOn = (store: StoreName, address: string) =>
  store === "sqlite" ? sqlite(address) : postgres(address)
