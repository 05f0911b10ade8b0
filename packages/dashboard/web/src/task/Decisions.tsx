import type { Fold } from "@effect-swarm/core"
import { useState } from "react"
import { closingOf, keyOf, type Question, questionsOf } from "../model/Questions.ts"
import { useScene } from "../run/Scene.ts"
import { Button } from "../ui/Button.tsx"
import { Subject } from "../ui/Subject.tsx"
import { useKept } from "../ui/UseKept.ts"
import { callCards } from "./CallCards.tsx"
import { taskCards } from "./TaskCards.tsx"

const Decision = ({ closed, question }: { question: Question; closed: string | undefined }) => {
  if (question.kind === "call") {
    const Kind = callCards[question.call.awaits]
    return <Kind task={question.task} call={question.call} closed={closed} />
  }
  const Kind = taskCards[question.kind]
  return <Kind task={question.task} closed={closed} />
}

/** All that a task asks of a person, with the buttons to answer. What is answered stays, until the person hides it. */
export const Decisions = ({ task }: { task: Fold.Task }) => {
  const scene = useScene()
  const [hidings, setHidings] = useState(0)
  const { kept, news } = useKept(questionsOf(task), keyOf, "grow", String(hidings))
  return (
    <>
      {kept.map(({ isGone, item, key }) => (
        <Subject key={key} name={key}>
          <Decision question={item} closed={isGone ? closingOf(scene, item) : undefined} />
        </Subject>
      ))}
      {news > 0 && <Button look="small" label="Hide what is answered" onClick={() => setHidings(hidings + 1)} />}
    </>
  )
}
