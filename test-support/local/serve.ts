// Serves the tiny model until Ctrl-C: npx tsx test-support/local/serve.ts ollama '{ "window": 2048 }'
import { modelName, modelServers } from "./modelServers.ts"

const [wanted = "", options = "{}"] = process.argv.slice(2)
const kind = modelServers.find(({ name }) => name.toLowerCase() === wanted.toLowerCase())
if (kind === undefined) throw new Error("Name the server: llama.cpp or ollama.")

const server = await kind.start(JSON.parse(options))
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, server.stop)
console.log(`OPENAI_COMPATIBLE_BASE_URL=${server.baseURL}\nThe model is openai-compatible:${modelName}.`)
