// The other end of `isolated`: child.js MODULE EXPORT ARGUMENTS
const [module = "", name = "", args = ""] = process.argv.slice(2)

process.on("disconnect", () => process.exit(1)).channel?.unref()

const result = await (await import(module))[name](...JSON.parse(args))
process.send?.({ result }, () => process.exit())
