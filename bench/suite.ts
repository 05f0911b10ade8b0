// One suite, in a process of its own: suite.ts NAME
const suite: { default: () => Promise<Record<string, number>> } = await import(`./suites/${process.argv[2]}.ts`)
const figures = await suite.default()
process.send?.(figures, () => process.exit())
