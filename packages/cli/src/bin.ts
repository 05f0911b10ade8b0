import { command, commandFirst, overview } from "./Commands.ts"
import { main } from "./Main.ts"

const args = commandFirst(process.argv.slice(2))

if (args.length === 0 || ["-h", "--help", "help"].includes(args.join(" "))) console.log(overview)
else main(command, args)
