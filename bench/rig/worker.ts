// The other end of `startWorkers`: worker.js MODULE ARGUMENTS
const [module = "", args = ""] = process.argv.slice(2)

process.on("disconnect", () => process.exit())

const methods = await (await import(module)).worker(...JSON.parse(args))
process.on("message", async (method: string) => process.send?.({ result: await methods[method]() }))
process.send?.({})
