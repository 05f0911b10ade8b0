import type { CommandOf } from "./Commands.ts"
import { type Channel, channelKey, channelNamed, type Decision, type Member, type State } from "./State.ts"
import { limits } from "./Schemas.ts"
import { listed, quoted, wordsOf } from "./Text.ts"

/** The channels that are no alias, the latest to have a post first. */
export const homes = ({ channels }: State): Array<Channel> =>
  [...channels.values()].filter(({ into }) => !into).toSorted((a, b) => (b.lastPost ?? 0) - (a.lastPost ?? 0))

const aliasesShown = 20

const describe = ({ aliases, lastPost, name, posts, purpose, tags }: Channel) => ({
  name,
  purpose,
  tags,
  aliases: aliases.length > 0 ? aliases.slice(0, aliasesShown).map((alias) => alias.name) : undefined,
  more_aliases: aliases.length > aliasesShown ? aliases.length - aliasesShown : undefined,
  posts,
  last_post_id: lastPost
})

const listSize = 100

export const list = (state: State): Decision => {
  const all = homes(state)
  const more = all.length > listSize ? all.length - listSize : undefined
  return { drafts: [], reply: { channels: all.slice(0, listSize).map(describe), more } }
}

const filler = new Set("the and for about from with that this are our all its".split(" "))

/** Cutting a word short makes its plural and most of its other forms the same word. */
const stemsOf = (text: string) =>
  new Set(
    wordsOf(text)
      .filter((word) => !filler.has(word) && !/^[a-z]{1,2}$/.test(word))
      .map((word) => word.replace(/(?<=[a-z]{3})s$/, "").replace(/^([a-z]{6})[a-z]+$/, "$1"))
  )

const overlap = (a: ReadonlySet<string>, b: ReadonlySet<string>) => {
  const shared = [...a].filter((stem) => b.has(stem)).length
  return shared === 0 ? 0 : shared / (a.size + b.size - shared)
}

type Description = Pick<Channel, "name" | "purpose" | "tags">

const stemsIn = ({ name, purpose, tags }: Description) => ({
  name: stemsOf(name),
  purpose: stemsOf(purpose),
  tags: stemsOf(tags.join(" ")),
  eachTag: tags.map(stemsOf)
})

type Stems = ReturnType<typeof stemsIn>

/** One agent's name for a subject is often another's tag for it. */
const likenessOf = (a: Stems, b: Stems) =>
  Math.max(
    overlap(a.name, b.name),
    overlap(a.purpose, b.purpose),
    overlap(a.tags, b.tags),
    ...a.eachTag.map((tag) => overlap(tag, b.name)),
    ...b.eachTag.map((tag) => overlap(tag, a.name))
  )

const stemsByChannel = new WeakMap<Channel, Stems>()

/** The channels whose name, purpose or tags have at least half of their words in common with these, likest first. */
const similarTo = (state: State, description: Description) => {
  const wanted = stemsIn(description)
  const likeness = (channel: Channel) => {
    const stems = stemsByChannel.get(channel) ?? stemsIn(channel)
    stemsByChannel.set(channel, stems)
    return likenessOf(wanted, stems)
  }
  const alike = [...state.channels.values()]
    .map((channel) => ({ channel, score: likeness(channel) }))
    .filter(({ score }) => score >= 0.5)
  return [
    ...new Set(
      alike.toSorted((a, b) => b.score - a.score).flatMap(({ channel }) => channelNamed(state, channel.name) ?? [])
    )
  ].slice(0, 5)
}

export const unknownChannel = (state: State, name: string): string => {
  const alike = similarTo(state, { name, purpose: "", tags: [] })
  const hint =
    alike.length > 0
      ? `Did you mean ${listed(alike.map((each) => each.name))}?`
      : `There are: ${listed(homes(state).map((each) => each.name))}.`
  return `There is no channel named ${quoted(name)}. ${hint}`
}

export const noChannel = (state: State, name: string): string =>
  `${unknownChannel(state, name)} Use one of those, or call create_channel.`

export const create = (
  state: State,
  { name: taskId }: Member,
  { force, purpose, tags, ...given }: CommandOf<"CreateChannel">
): Decision => {
  const name = given.name.trim().replace(/^#+\s*/, "")
  if (channelKey(name) === "") return 'A channel needs a name, such as "findings".'
  const existing = channelNamed(state, name)
  const similar = existing ? [existing] : force ? [] : similarTo(state, { name, purpose, tags })
  if (similar.length > 0) {
    const advice = existing
      ? "That name is taken. Post there."
      : "Post in one of these, or call again with force if none will do."
    return { drafts: [], reply: { created: false, similar: similar.map(describe), advice } }
  }
  if (state.channels.size >= limits.channels)
    return `The colony has its ${limits.channels} channels. Post in one of them.`
  return {
    drafts: [{ event: { type: "colony:channel.created", taskId, name, purpose, tags } }],
    reply: { created: true, name }
  }
}

/** Both names stand for the channels that they now lead to, so no cycle can form. */
export const merge = (state: State, { name: taskId }: Member, given: CommandOf<"MergeChannels">): Decision => {
  const [from, to] = [channelNamed(state, given.from), channelNamed(state, given.to)]
  if (!from || !to) return noChannel(state, from ? given.to : given.from)
  if (from === to)
    return `${quoted(given.from)} and ${quoted(given.to)} are already one channel, ${quoted(to.name)}. Post there.`
  return {
    drafts: [{ event: { type: "colony:channel.merged", taskId, from: from.name, to: to.name } }],
    reply: { alias: from.name, channel: to.name }
  }
}
