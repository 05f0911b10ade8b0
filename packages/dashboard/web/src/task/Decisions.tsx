import type { Fold, TaskStatus } from "@effect-swarm/core"
import { Check } from "lucide-react"
import type { ReactNode } from "react"
import type { Answers } from "../../../src/Api.ts"
import { about, call as request } from "../data/Api.ts"
import { fromJson, toJson } from "../data/Json.ts"
import { useCanRaiseShared } from "../data/Queries.ts"
import { date } from "../model/Format.ts"
import { hasEnded, isAgent } from "../model/Tasks.ts"
import { Body } from "../run/Body.tsx"
import { leaveView, useLink, useScene } from "../run/Scene.ts"
import { Text } from "../ui/Content.tsx"
import { Ask } from "../ui/Dialog.tsx"
import { Action, Input, JsonArea, told, type Values } from "../ui/Form.tsx"

interface Props {
  readonly task: Fold.Task
  readonly call: Fold.Call
}

/** A reconciliation names the attempt on the screen, so it cannot apply to a later one. */
const useAnswer = ({ attempt, id, status }: Fold.Task) => {
  const { head } = useScene()
  const seen = status === "needs_reconciliation" && { attempts: { [id]: attempt } }
  return (done: string, answers: Answers) =>
    request((api) => api.answer({ ...about(head), payload: { ...answers, ...seen } })).then(told(done))
}

/** A call can be answered only once all of its arguments are there to see. */
const Card = (props: {
  status: TaskStatus
  title: string
  hint?: string | undefined
  call?: Fold.Call
  children: ReactNode
}) => {
  const buttons = useScene().canSteer && <div className="buttons">{props.children}</div>
  const withArguments = (value: unknown) => (
    <>
      <Text code whole>
        {toJson(value)}
      </Text>
      {buttons}
    </>
  )
  return (
    <section className="decision" data-status={props.status} aria-label={props.title}>
      <h3>{props.title}</h3>
      {props.hint && <p>{props.hint}</p>}
      {props.call?.idempotencyKey && <p>Its idempotency key is {props.call.idempotencyKey}.</p>}
      {props.call ? <Body of={props.call.arguments}>{withArguments}</Body> : buttons}
    </section>
  )
}

const Approval = ({ call, task }: Props) => {
  const answer = useAnswer(task)
  const rule = (approved: boolean, more = {}) =>
    answer(approved ? "Approved." : "Denied.", {
      approvals: { [task.id]: [{ approvalId: call.toolCallId, approved, ...more }] }
    })
  const hint = call.expiresAt === undefined ? undefined : `Unanswered, it counts as denied on ${date(call.expiresAt)}.`
  return (
    <Card status="suspended" title={`Approve ${call.tool}?`} hint={hint} call={call}>
      <Action look="primary" label="Approve" icon={Check} send={() => rule(true)} />
      <Ask
        opener={{ label: "Deny" }}
        title={`Deny ${call.tool}`}
        submit={{ look: "danger", label: "Deny the call" }}
        send={({ filled }) => rule(false, { reason: filled("reason") })}
      >
        <Input label="Reason" name="reason" hint="The model is told this." />
      </Ask>
      <Ask
        opener={{ label: "Edit arguments" }}
        title={`Correct ${call.tool}`}
        submit={{ label: "Approve with these" }}
        send={async ({ text }) => rule(true, { arguments: fromJson(text("arguments"), "The arguments") })}
      >
        <Body of={call.arguments}>
          {(value) => <JsonArea label="Arguments" name="arguments" defaultValue={toJson(value)} />}
        </Body>
      </Ask>
    </Card>
  )
}

const GiveResult = ({ call, task }: Props) => {
  const answer = useAnswer(task)
  const send = async ({ filled, text }: Values) => {
    const result = {
      toolCallId: call.toolCallId,
      output: fromJson(text("output"), "The result"),
      isError: !!filled("isError")
    }
    const results = { [task.id]: [result] }
    return answer(
      "The result was given.",
      call.awaits === "client" ? { clientToolResults: results } : { toolResults: results }
    )
  }
  return (
    <Ask
      opener={{ label: "Give the result" }}
      title={`The result of ${call.tool}`}
      submit={{ label: "Give it" }}
      send={send}
    >
      <JsonArea label="Result" name="output" hint="As JSON. The model gets it as the call's result." />
      <Input label="The call failed" name="isError" type="checkbox" />
    </Ask>
  )
}

const Uncertain = ({ call, task }: Props) => {
  const answer = useAnswer(task)
  const retry = () => answer("The call runs again.", { retryToolCallIds: { [task.id]: [call.toolCallId] } })
  const hint = hasEnded(task.status)
    ? "Nobody knows, and the task has ended."
    : "It was cut off, and nobody knows. Check, then give its result or let it run again."
  return (
    <Card status="needs_reconciliation" title={`Did ${call.tool} take effect?`} hint={hint} call={call}>
      {task.status === "needs_reconciliation" && (
        <>
          <GiveResult call={call} task={task} />
          <Action label="Run it again" send={retry} />
        </>
      )}
    </Card>
  )
}

const Interrupted = ({ task }: { task: Fold.Task }) => {
  const answer = useAnswer(task)
  const { id } = task
  const canRetry = !task.calls.some(({ awaits }) => awaits === "reconciliation")
  const danger = task.error?._tag === "EffectWouldRepeat" ? "Running it again could repeat an effect. " : ""
  const hint = canRetry
    ? `${danger}Check what its attempt did, then say how it goes on.`
    : "You can also end it, without another attempt."
  return (
    <Card status="needs_reconciliation" title="Reconcile the task" hint={hint}>
      {canRetry && (
        <Action look="primary" label="Retry" send={() => answer("It runs again.", { retryTaskIds: [id] })} />
      )}
      {canRetry && (isAgent(task) || task.error?._tag === "EffectWouldRepeat") && (
        <Action label="Start afresh" send={() => answer("It starts afresh.", { restartTaskIds: [id] })} />
      )}
      <Ask
        opener={{ label: "Complete" }}
        title="Complete the task"
        submit={{ label: "Complete it" }}
        send={async ({ text }) =>
          answer("Completed.", { taskOutputs: { [id]: fromJson(text("output"), "The output") } })
        }
      >
        <JsonArea label="Output" name="output" hint="As JSON. Its dependants get this." />
      </Ask>
      <Ask
        opener={{ label: "Fail" }}
        title="Fail the task"
        submit={{ look: "danger", label: "Fail it" }}
        send={({ text }) => answer("Failed.", { taskFailures: { [id]: text("message") } })}
      >
        <Input label="What went wrong" name="message" required />
      </Ask>
    </Card>
  )
}

const Delegated = (props: Props) => (
  <Card status="suspended" title={`${props.call.tool} needs its result`} call={props.call}>
    <GiveResult {...props} />
  </Card>
)

const OverBudget = ({ budget }: { budget: string }) => {
  const { head } = useScene()
  const link = useLink()
  const canRaise = useCanRaiseShared() || budget !== "shared"
  // A raise with no amounts only wakes the suspended tasks.
  const retry = () => request((api) => api.raiseBudget({ ...about(head), payload: {} })).then(told("It tries again."))
  const hint = canRaise ? undefined : "You may not raise it. The task can try again once the budget has room."
  return (
    <Card status="suspended" title={`The ${budget} budget has run out`} hint={hint}>
      {canRaise ? (
        <a className="primary" href={link({ ...leaveView, view: "controls", task: undefined })}>
          Raise it
        </a>
      ) : (
        <Action label="Try again" send={retry} />
      )}
    </Card>
  )
}

const cards = { approval: Approval, client: Delegated, reconciliation: Uncertain }

/** All that a task asks of a person, with the buttons to answer. */
export const Decisions = ({ task }: { task: Fold.Task }) => {
  const link = useLink()
  return (
    <>
      {task.calls.map((call) => {
        const Kind = cards[call.awaits]
        return <Kind key={call.toolCallId} task={task} call={call} />
      })}
      {task.status === "needs_reconciliation" && <Interrupted task={task} />}
      {task.status === "suspended" && !task.error?.budget && task.calls.length === 0 && (
        <Card status="suspended" title="It cannot go on by itself">
          <a className="primary" href={link({ tab: "conversation" })}>
            Write to it
          </a>
        </Card>
      )}
      {task.status === "suspended" && task.error?.budget && <OverBudget budget={task.error.budget} />}
    </>
  )
}
