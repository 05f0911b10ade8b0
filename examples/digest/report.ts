import { Cli } from "@effect-swarm/cli"
import { offline } from "./offline.ts"
import { type Findings, maxFileBytes, maxPages, pageBytes } from "./schemas.ts"

type File = Findings["files"][number]

const plural = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`

const section = (title: string, lines: ReadonlyArray<string>) =>
  lines.length > 0 ? ["", `## ${title}`, "", ...lines] : []

const entry = ({ path, size, summary, title, topics }: File) => [
  `- ${path}: ${title}`,
  `  ${summary}`,
  ...(topics.length > 0 ? [`  Topics: ${topics.join(", ")}`] : []),
  ...(size > maxPages * pageBytes ? [`  Summarised from at most ${(maxPages * pageBytes) / 1024} KiB of it.`] : []),
  ...(size > maxFileBytes ? [`  Only the links in its first ${maxFileBytes / 1024 ** 2} MiB were checked.`] : [])
]

const topicLines = (topics: Findings["topics"]) => [
  ...topics.slice(0, 20).map(({ paths, topic }) => {
    const rest = paths.length > 5 ? ` and ${paths.length - 5} more` : ""
    return `- ${topic} (${paths.length} files): ${paths.slice(0, 5).join(", ")}${rest}`
  }),
  ...(topics.length > 20 ? [`- and ${topics.length - 20} more, which --json gives`] : [])
]

const problem = ({ path, reason }: Findings["failures"][number]) => `- ${path}: ${reason}`

const origin = (model: string) =>
  model === offline.id
    ? "Summaries are by the offline stand-in, which picks opening sentences and common words. For a real model, pass --model."
    : `Summaries are by ${model}.`

/** The report, as Markdown. What needs attention comes last, where a terminal leaves it in view. */
export const render = (folder: string, models: ReadonlyArray<string>, findings: Findings): string => {
  const { failures, files, skipped, topics } = findings
  const links = (kind: "brokenLinks" | "uncheckedLinks") =>
    files.flatMap((file) => file[kind].map(({ line, target }) => `- ${file.path}:${line} -> ${target}`))
  const [broken, unchecked] = [links("brokenLinks"), links("uncheckedLinks")]
  const checked = files.reduce((sum, { soundLinks }) => sum + soundLinks, broken.length)
  const totals =
    files.length + failures.length === 0
      ? "There are no Markdown or text files here. Hidden folders and node_modules are passed over."
      : `${plural(files.length, "file")} summarised, ${failures.length} failed. ${plural(checked, "relative link")} checked, ${broken.length} broken.`
  return [
    `# Digest of ${folder}`,
    ...section("Summaries", files.flatMap(entry)),
    ...section("Shared topics", topicLines(topics)),
    ...section("Links that lead outside the folder, and can't be checked", unchecked),
    ...section("Broken links", broken),
    ...section("Skipped folders", skipped.map(problem)),
    ...section("Files that failed", failures.map(problem)),
    "",
    totals,
    ...models.map(origin)
  ]
    .map(Cli.oneLine)
    .join("\n")
}
