import type { Findings } from "./schemas.ts"

const commonWords = new Set(
  `about above after again all also always and another any are aren't because been before being below between both but
  can can't cannot could did does doesn't don't down each else even ever every few for from get gets give gives had has
  have her here him his how into isn't it's its just keep keeps like made make makes many may might more most much must
  need needs never new nor not nothing now off once one only onto other others our out over own per same see shall she
  should since some still such take takes than that the their them then there these they this those though three through
  too two under unless until upon use used uses using very via was way well were what when where whether which while who
  whose why will with within without won't would yet you your`.split(/\s+/)
)

const wordsIn = (text: string) =>
  (
    text
      .normalize()
      .toLowerCase()
      .replaceAll("’", "'")
      .match(/\p{L}[\p{L}\p{M}\d'-]+[\p{L}\p{M}\d]/gu) ?? []
  )
    .map((word) => word.replace(/'s$/, ""))
    .filter((word) => word.length > 2 && word.length < 30 && !commonWords.has(word))

/** The words that a text uses most. One in a heading counts three times, and a plural with its singular. */
export const keywords = (headings: ReadonlyArray<string>, paragraphs: ReadonlyArray<string>): Array<string> => {
  const words = [...headings, ...headings, ...headings, ...paragraphs].flatMap(wordsIn)
  const known = new Set(words)
  const counts = new Map<string, number>()
  for (const word of words) {
    const stem = word.endsWith("s") && known.has(word.slice(0, -1)) ? word.slice(0, -1) : word
    counts.set(stem, (counts.get(stem) ?? 0) + 1)
  }
  return [...counts]
    .toSorted(([, a], [, b]) => b - a)
    .slice(0, 8)
    .map(([word]) => word)
}

/** The topics of more than one file, the most common first. */
export const sharedTopics = (files: Findings["files"]): Findings["topics"] => {
  const byTopic = new Map<string, Set<string>>()
  for (const { path, topics } of files) {
    for (const topic of topics.map((each) => each.trim().normalize().toLowerCase()).filter(Boolean)) {
      byTopic.set(topic, (byTopic.get(topic) ?? new Set<string>()).add(path))
    }
  }
  return [...byTopic]
    .filter(([, paths]) => paths.size > 1)
    .toSorted(([, a], [, b]) => b.size - a.size)
    .map(([topic, paths]) => ({ topic, paths: [...paths] }))
}
