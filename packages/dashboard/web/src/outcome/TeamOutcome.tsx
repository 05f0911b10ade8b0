import type { Fold } from "@effect-swarm/core"
import * as Arr from "effect/Array"
import * as Predicate from "effect/Predicate"
import { useBodies } from "../data/Bodies.ts"
import { toJson } from "../data/Json.ts"
import { claimsOf, describeClaim, type Note } from "../model/Board.ts"
import { count } from "../model/Format.ts"
import { explain } from "../model/Remedies.ts"
import { hasEnded } from "../model/Tasks.ts"
import type { Team } from "../model/Teams.ts"
import { Body } from "../run/Body.tsx"
import { useBodyOf, useLink, useScene } from "../run/Scene.ts"
import { Section, Text } from "../ui/Content.tsx"
import { Output } from "../ui/Data.tsx"
import { First } from "../ui/Lists.tsx"
import { StatusIcon } from "../ui/Status.tsx"
import { Citation, type Written } from "../views/Note.tsx"
import { Part } from "./Part.tsx"

type Results = ReadonlyMap<string | undefined, ReadonlyArray<Note>>

/** What a note of the kind `result` stands for: the `vote` in its data, or else its data. */
const voteIn = ({ data }: Written) => {
  const vote = Predicate.hasProperty(data, "vote") ? data.vote : data
  return vote === undefined || typeof vote === "string" ? vote : toJson(vote).replace(/\n\s*/g, " ")
}

const reasons = new Map([
  ["until", "It reached its goal in round"],
  ["rounds", "It had no more rounds after round"],
  ["members", "All of its members had dropped out by round"],
  ["budget", "It ran out of budget in round"]
])

const mostCounted = 1000

const Verdict = ({ results, rounds, team }: { team: Team; results: Results; rounds: number }) => {
  const { head, run } = useScene()
  const { stoppedBy = "" } = useBodyOf<{ readonly stoppedBy?: string }>(team.result?.output).data ?? {}
  const latest = [...team.members.values()].flatMap((turns) =>
    turns.flatMap(({ id }) => results.get(id) ?? []).slice(-1)
  )
  const votes = useBodies<Written>(head, latest.length > mostCounted ? [] : latest.map(({ sequence }) => sequence))
  const tally = Map.groupBy(
    votes.flatMap((body) => (body && voteIn(body)) ?? []),
    (vote) => vote
  )
  const reason = reasons.get(stoppedBy) ?? (hasEnded(run.status) ? "It ended in round" : "It is in round")
  return (
    <Section title="Verdict">
      <p>
        {reason} {rounds}.
      </p>
      {team.result?.error && <Text>{explain(team.result.error)}</Text>}
      <First items={[...tally].toSorted(([, a], [, b]) => b.length - a.length)} step={5}>
        {([vote, { length }]) => (
          <p key={vote}>
            <strong>{vote.slice(0, 300)}</strong> has the last vote of {count(length)} of its {count(team.members.size)}{" "}
            members.
          </p>
        )}
      </First>
    </Section>
  )
}

const Turn = ({
  member,
  notes = [],
  turn
}: {
  member: string
  turn: Fold.Task
  notes: ReadonlyArray<Note> | undefined
}) => (
  <article className="vote" aria-label={member}>
    <a className="clip" href={useLink()({ task: turn.id, tab: undefined })}>
      <StatusIcon status={turn.status} /> {member}
    </a>
    <div className="section">
      <First items={notes} step={3}>
        {({ sequence }) => (
          <Body key={sequence} of={sequence}>
            {(body: Written) => (
              <>
                <span>
                  <strong>{voteIn(body)?.slice(0, 300)}</strong> <Citation sequence={sequence} />
                </span>
                <Text opening={400}>{body.text}</Text>
              </>
            )}
          </Body>
        )}
      </First>
      {turn.error && <Text opening={400}>{explain(turn.error)}</Text>}
      {notes.length === 0 && turn.output !== undefined && (
        <Body of={turn.output}>
          {(said) => <Text opening={400}>{typeof said === "string" ? said : toJson(said)}</Text>}
        </Body>
      )}
    </div>
  </article>
)

/** How a team ended, what each member stood for in each round, and who held which claim. */
export const TeamOutcome = ({ team }: { team: Team }) => {
  const scene = useScene()
  const members = [...team.members]
  const rounds = members.reduce((most, [, { length }]) => Math.max(most, length), 0)
  // A turn that a fork has redone leaves its first votes on the board.
  const isCurrent = ({ sequence, taskId = "" }: Note) =>
    !scene
      .eventsOf(taskId)
      .some((event) => event.sequence > sequence && ["agent.reset", "task.spawned"].includes(event.type))
  const results = Map.groupBy(
    scene.run.notes(team.channel).filter((note) => note.kind === "result" && isCurrent(note)),
    ({ taskId }) => taskId
  )
  const claims = claimsOf(scene, [team.channel])
  return (
    <Part title={`Team ${team.name}`}>
      <Verdict team={team} results={results} rounds={rounds} />
      {results.size === 0 && (
        <First items={members} step={3}>
          {([member, turns]) => {
            const output = turns.at(-1)?.output
            return (
              output !== undefined && (
                <Section key={member} title={`The last words of ${member}`}>
                  <Body of={output}>{(said) => <Output value={said} />}</Body>
                </Section>
              )
            )
          }}
        </First>
      )}
      <First items={Arr.range(1, rounds)} step={10}>
        {(round) => (
          <Section key={round} title={`Round ${round}`}>
            <First
              items={members.flatMap(([member, { [round - 1]: turn }]) => (turn ? { member, turn } : []))}
              step={10}
            >
              {({ member, turn }) => <Turn key={member} member={member} turn={turn} notes={results.get(turn.id)} />}
            </First>
          </Section>
        )}
      </First>
      {claims.length > 0 && (
        <Section title="Claims">
          <First items={claims}>
            {(claim) => (
              <p key={claim.key}>
                <strong>{claim.key}</strong> {describeClaim(claim)}
              </p>
            )}
          </First>
        </Section>
      )}
    </Part>
  )
}
