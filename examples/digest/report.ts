import type { Snapshot, TaskEntry } from "@effect-swarm/core"
import { offline } from "./offline.ts"
import { type Findings, maxFileBytes, type Problem, summarisedBytes } from "./schemas.ts"
import { literal } from "./text.ts"

type File = Findings["files"][number]

const plural = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`

const section = (title: string, lines: ReadonlyArray<string>) =>
  lines.length > 0 ? ["", `## ${title}`, "", ...lines] : []

const item = (text: string, ...more: ReadonlyArray<string>) =>
  [`- ${literal(text)}`, ...more.map((line) => `  ${literal(line)}`)].join("\n")

/** Reading takes one model call, and answering another. */
const isUnread = (task: TaskEntry | undefined) => task?.usage?.modelCalls === 1

const entry = ({ path, size, stoppedAt, summary, title, topics }: File, task: TaskEntry | undefined) =>
  item(
    `${path}: ${title}`,
    summary,
    ...(topics.length > 0 ? [`Topics: ${topics.join(", ")}`] : []),
    ...(isUnread(task) ? ["The model gave this without reading the file."] : []),
    ...(task?.trimmed ? ["The model's window held only a part of what it read."] : []),
    ...(size > summarisedBytes ? [`Summarised from its first ${summarisedBytes / 1024} KiB only.`] : []),
    ...(size > maxFileBytes ? [`Only the links in its first ${maxFileBytes / 1024 ** 2} MiB were checked.`] : []),
    ...(stoppedAt === undefined
      ? []
      : [`From line ${stoppedAt} on, it is too intricate to parse, and was passed over.`])
  )

const topicLines = (topics: Findings["topics"]) => [
  ...topics.slice(0, 20).map(({ paths, topic }) => {
    const rest = paths.length > 5 ? ` and ${paths.length - 5} more` : ""
    return item(`${topic} (${paths.length} files): ${paths.slice(0, 5).join(", ")}${rest}`)
  }),
  ...(topics.length > 20 ? [`- and ${topics.length - 20} more, which --json gives`] : [])
]

const linkLines = (files: Findings["files"], kind: "brokenLinks" | "uncheckedLinks") =>
  files.flatMap(({ [kind]: links, path, unlisted }) => [
    ...links.map(({ line, target }) => item(`${path}:${line} -> ${target}`)),
    ...(unlisted?.[kind] ? [item(`${path}: ${unlisted[kind]} more, too many to list`)] : [])
  ])

const problem = ({ path, reason }: Problem) => item(`${path}: ${reason}`)

const origin = (model: string) =>
  model === offline.id
    ? "Summaries are by the offline stand-in, which picks opening sentences and common words. For a real model, pass --model."
    : `Summaries are by ${model}.`

/** The report, as Markdown. What needs attention comes last, where a terminal leaves it in view. */
export const render = (folder: string, snapshot: Snapshot, findings: Findings): string => {
  const { failures, files, skipped, topics } = findings
  const byId = new Map<string | undefined, TaskEntry>(snapshot.tasks.map((each) => [each.task.id, each]))
  const tasks = files.map(({ taskId }) => byId.get(taskId))
  const [unread, trimmed] = [tasks.filter(isUnread).length, tasks.filter((task) => task?.trimmed).length]
  const broken = files.reduce((sum, file) => sum + file.brokenLinks.length + (file.unlisted?.brokenLinks ?? 0), 0)
  const checked = files.reduce((sum, { soundLinks }) => sum + soundLinks, broken)
  const totals =
    files.length + failures.length === 0
      ? "There are no Markdown or text files here. Hidden folders and node_modules are passed over."
      : `${plural(files.length, "file")} summarised, ${failures.length} failed. ${plural(checked, "relative link")} checked, ${broken} broken.`
  return [
    `# Digest of ${literal(folder)}`,
    ...section(
      "Summaries",
      files.map((file, index) => entry(file, tasks[index]))
    ),
    ...section("Shared topics", topicLines(topics)),
    ...section("Links that lead outside the folder, and can't be checked", linkLines(files, "uncheckedLinks")),
    ...section("Broken links", linkLines(files, "brokenLinks")),
    ...section("Skipped folders", skipped.map(problem)),
    ...section("Files that failed", failures.map(problem)),
    "",
    totals,
    ...(unread > 0 ? [`The model did not read ${plural(unread, "file")}. Use one that calls tools.`] : []),
    ...(trimmed > 0 ? [`The model's window was too small for ${plural(trimmed, "file")}.`] : []),
    ...Object.keys(snapshot.run.usageByModel).map(origin).map(literal)
  ].join("\n")
}
