import * as Overview from "./Overview.ts"

const args = process.argv.slice(2)

// The overview needs neither Effect nor the parser, which take most of a second to load.
if (["", "-h", "--help", "help"].includes(args.join(" "))) console.log(Overview.text)
else {
  const [{ execute }, { run }] = await Promise.all([import("./Commands.ts"), import("./Main.ts")])
  run(execute(args))
}
