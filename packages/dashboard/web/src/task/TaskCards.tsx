import { about } from "../data/Api.ts"
import { fromJson } from "../data/Json.ts"
import { useCanRaiseShared } from "../data/Session.ts"
import { plural } from "../model/Format.ts"
import { dependenciesIn } from "../model/Outcome.ts"
import { isAgent } from "../model/Tasks.ts"
import { leaveView, useLink, useScene } from "../run/Scene.ts"
import { Unchecked } from "../run/Unchecked.tsx"
import { Ask } from "../ui/Dialog.tsx"
import { Input, JsonArea } from "../ui/Fields.tsx"
import { Action, type Send } from "../ui/Form.tsx"
import { Warning } from "../ui/Notices.tsx"
import { type Asking, Card, useAnswer } from "./Card.tsx"

export const ForGood = ({ id }: { id: string }) => {
  const { length } = dependenciesIn(useScene().tasks).needing(id)
  return (
    <Warning>This ends the task for good{length > 0 && `, and blocks ${plural(length, "task")} after it`}.</Warning>
  )
}

const Interrupted = (props: Asking) => {
  const { closed, task } = props
  const { answer, obstacle } = useAnswer(props)
  const { id } = task
  const inDoubt = task.calls.some(({ awaits }) => awaits === "reconciliation") ? "Answer its calls first." : undefined
  const wouldRepeat = task.error?._tag === "EffectWouldRepeat"
  const hint = `${wouldRepeat ? "Running it again could repeat an effect. " : ""}Check what its attempt did, then say how it goes on.`
  return (
    <Card status="needs_reconciliation" title="Reconcile the task" hint={hint} closed={closed}>
      <Action
        look="primary"
        label="Retry"
        obstacle={obstacle ?? inDoubt}
        send={(act) => answer(act, "It may run again.", { retryTaskIds: [id] })}
      />
      {(isAgent(task) || wouldRepeat) && (
        <Action
          label="Start afresh"
          obstacle={obstacle ?? inDoubt}
          send={(act) => answer(act, "It may start afresh.", { restartTaskIds: [id] })}
        />
      )}
      <Ask
        opener={{ label: "Complete" }}
        title="Complete the task"
        submit={{ label: "Complete it" }}
        obstacle={obstacle}
        send={async (given) =>
          answer(given, "Completed.", { taskOutputs: { [id]: fromJson(given.text("output"), "The output") } })
        }
      >
        <Unchecked>the tasks that depend on it fail.</Unchecked>
        <JsonArea label="Output" name="output" hint="As JSON. Its dependants get this." />
      </Ask>
      <Ask
        opener={{ label: "Fail" }}
        title="Fail the task"
        submit={{ look: "danger", label: "Fail it" }}
        obstacle={obstacle}
        send={(given) => answer(given, "Failed.", { taskFailures: { [id]: given.text("message").trim() } })}
      >
        <ForGood id={id} />
        <Input label="What went wrong" name="message" required />
      </Ask>
    </Card>
  )
}

const OverBudget = ({ closed, task }: Asking) => {
  const { head, obstacle } = useScene()
  const link = useLink()
  const budget = task.error?.budget
  const canRaise = useCanRaiseShared() || budget !== "shared"
  // A raise with no amounts only wakes the suspended tasks.
  const retry: Send = async ({ outcomeOf, requestId }) => {
    await outcomeOf(head, (api) => api.raiseBudget({ ...about(head), payload: { requestId } }))
    return "It tries again."
  }
  const hint = canRaise ? undefined : "You may not raise it. The task can try again once the budget has room."
  return (
    <Card status="suspended" title={`The ${budget} budget has run out`} hint={hint} closed={closed}>
      {canRaise ? (
        <a className="primary" href={link({ ...leaveView, view: "controls", task: undefined })}>
          Raise it
        </a>
      ) : (
        <Action label="Try again" obstacle={closed ?? obstacle} send={retry} />
      )}
    </Card>
  )
}

const Stuck = ({ closed }: Asking) => (
  <Card status="suspended" title="It cannot go on by itself" closed={closed}>
    <a className="primary" href={useLink()({ tab: "conversation" })}>
      Write to it
    </a>
  </Card>
)

export const taskCards = { interrupted: Interrupted, budget: OverBudget, stuck: Stuck }
