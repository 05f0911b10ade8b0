// The layout that docs/architecture.md describes.

/** A package's folders from the top, which is "". Each imports only those after it. @type {Record<string, Array<string>>} */
const folders = {
  core: [
    "",
    "client",
    "scheduler",
    "services",
    "attempt",
    "agent",
    "runtime",
    "definition",
    "ports",
    "machine",
    "values",
    "domain",
    "archive",
    "text"
  ],
  cli: ["", "commands", "doctor", "drivers", "reports", "modules", "stores", "flags", "terminal"]
}

/** What some files may not import, besides the folders above theirs. @type {Array<[files: RegExp, barred: RegExp, reason: string]>} */
const bars = [
  [/^packages\/core\/src\//, /^node:/, "core also runs in a browser"],
  [
    /^packages\/core\/src\/(attempt|agent|runtime)\//,
    /\/ports\/(?!(Model|Retries)\.ts)/,
    "an attempt never sees a store"
  ],
  [
    /^packages\/core\/src\/(machine|domain|archive|text)\//,
    /^effect\/(Effect|Clock|Random)$/,
    "the rules run no Effect"
  ]
]

/** @param {string} file */
const placeOf = (file) => {
  const [, name = "", folder = ""] = /^packages\/([^/]+)\/src\/(?:([^/]+)\/)?/.exec(file) ?? []
  return { folder, rank: folders[name]?.indexOf(folder) }
}

/** @type {(file: string, targets: Array<string>) => Array<string>} */
export const layoutFaults = (file, targets) => {
  const { folder, rank } = placeOf(file)
  if (rank === -1) return [`the layout has no folder ${folder}/. Add it to scripts/layout.js and docs/architecture.md`]
  return targets.flatMap((target) => [
    ...((placeOf(target).rank ?? Infinity) < (rank ?? 0)
      ? [`it imports ${target}, which is in a folder above it`]
      : []),
    ...bars.flatMap(([files, barred, reason]) =>
      files.test(file) && barred.test(target) ? `it imports ${target}, and ${reason}` : []
    )
  ])
}

/** @param {string} file */
export const nameFault = (file) =>
  !file.includes("/src/") || /\/([A-Z][A-Za-z\d]*|index|internal|promise|bin|main|jsx-runtime)\.tsx?$/.test(file)
    ? []
    : ["a module's name is in PascalCase, and only an entry point's is not"]
