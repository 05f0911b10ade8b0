import type { ColonyState } from "@effect-swarm/colony"
import { useMemo } from "react"
import { endings, sleepOf, wordsIn } from "../model/Colony.ts"
import { plural } from "../model/Format.ts"
import { type Member, membersOf } from "../model/Members.ts"
import { explain } from "../model/Remedies.ts"
import { hasEnded } from "../model/Tasks.ts"
import { Body } from "../run/Body.tsx"
import { useScene } from "../run/Scene.ts"
import { TaskLink } from "../run/TaskMarks.tsx"
import { Section, Text } from "../ui/Content.tsx"
import { Output } from "../ui/Data.tsx"
import { First } from "../ui/Lists.tsx"
import { Sleep } from "../views/Sleep.tsx"
import { Part } from "./Part.tsx"

const Words = ({ of }: { of: number }) => (
  <Body of={of}>
    {(body) => {
      const { output, summary } = wordsIn(body)
      if (output === undefined || output === summary) return <Output value={summary} />
      return (
        <>
          <Output value={output} />
          {summary && (
            <Section title="Summary">
              <Output value={summary} />
            </Section>
          )}
        </>
      )
    }}
  </Body>
)

const Answer = ({ root }: { root: Member | undefined }) => {
  const { event, run } = useScene()
  const { lastWords, task } = root ?? {}
  const isAnswer = task?.status !== "failed" && event(lastWords ?? 0)?.type !== "colony:agent.idled"
  if (lastWords !== undefined && isAnswer) return <Words of={lastWords} />
  const why = run.status === "cancelled" ? "It was stopped before its root had answered." : "Its root never completed."
  return (
    <>
      <p>{hasEnded(run.status) ? "There is no answer." : "There is no answer yet."}</p>
      {task?.error ? <Text>{explain(task.error)}</Text> : hasEnded(run.status) && <p>{why}</p>}
      {lastWords !== undefined && (
        <Section title="What its root last said">
          <Words of={lastWords} />
        </Section>
      )}
    </>
  )
}

export const ColonyOutcome = ({ colony }: { colony: ColonyState.ColonyState }) => {
  const scene = useScene()
  const { ofType, tasks } = scene
  const members = useMemo(() => membersOf(scene), [tasks])
  const sleepers = members.filter((member) => sleepOf(scene, member) !== undefined)
  const refusals = ofType("colony:agent.refused")
  return (
    <>
      <Part title="Answer">
        <Answer root={members.find(({ isRoot }) => isRoot)} />
      </Part>
      <Part title="Goal">
        <Body of={colony.goal}>{(goal: string) => <Text>{goal}</Text>}</Body>
      </Part>
      {colony.reason && (
        <Part title="How it ended">
          <p>
            {endings[colony.reason]} It had {plural(members.length, "agent")}, who took {plural(colony.turns, "turn")}.
          </p>
        </Part>
      )}
      {refusals.length > 0 && (
        <Part title="Refusals">
          <First items={refusals} step={10}>
            {({ model, reason, sequence, taskId }) => (
              <article key={sequence} className="section" aria-label={taskId}>
                <div className="chips">
                  <TaskLink id={taskId} /> was refused by {model}
                </div>
                <Text>{reason}</Text>
              </article>
            )}
          </First>
        </Part>
      )}
      {sleepers.length > 0 && colony.reason !== "done" && (
        <Part title={colony.reason ? "Asleep at the end" : "Asleep"}>
          <First items={sleepers} step={10}>
            {(member) => (
              <article key={member.name} className="section" aria-label={member.name}>
                <div className="chips">
                  <TaskLink id={member.name} /> {member.role}
                </div>
                <Sleep member={member} />
              </article>
            )}
          </First>
        </Part>
      )}
    </>
  )
}
