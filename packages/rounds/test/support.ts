import { MemoryStore, ModelRejected } from "@effect-swarm/core"
import { crashAtEveryCommit } from "../../../test-support/crashes.ts"
import { call, key, textOf, worldOn } from "../../core/test/support.ts"

export const open = worldOn(() => MemoryStore.layer)

/** Checks the run that resumes from a crash after each commit. */
export const resumeFromEveryCrash = (options, tasks, check) =>
  crashAtEveryCommit(
    open,
    (world, wrap) => world.swarm({ ...options, wrap }).finish(tasks),
    async (world) => {
      const second = world.swarm(options)
      await check(second, await (await second.resume(key)).result)
    }
  )

export const scouts = (count) => [{ agent: "scout", count }]
export const failure = { error: new ModelRejected({ message: "No." }) }

/** What a model can tell from a request: who it is, which round, what the turn opened with, and how far the turn is. */
export const turnOf = ({ messages }) => {
  const start = messages.findLastIndex(({ role }) => role === "user")
  const opening = textOf(messages[start].content)
  const block = (tag) => JSON.parse(new RegExp(`<${tag}>\n(.*)\n`).exec(opening)?.[1] ?? "null")
  return {
    member: /You are (\S+),/.exec(textOf(messages[0].content))?.[1],
    round: Number(/round (\d+)/.exec(opening)?.[1]),
    step: (messages.length - start - 1) / 2,
    news: block("board")?.notes.map(({ text }) => text),
    claims: block("claims")
  }
}

export const poster = ({ member, round, step }) =>
  step === 0 ? call("blackboard_post", { text: `${member}@${round}` }) : `${member} ends ${round}`

export const definitionOf = (teams, reducers = {}) => ({
  dynamic: {},
  agents: { scout: {} },
  reducers: Object.assign({}, reducers, ...teams.map((team) => team.reducers))
})
