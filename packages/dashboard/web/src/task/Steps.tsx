import type { Fold, Step, TaskError, TaskStatus } from "@effect-swarm/core"
import * as Predicate from "effect/Predicate"
import { useMemo, useState } from "react"
import { count, date, duration, includes, time } from "../model/Format.ts"
import { Body } from "../run/Body.tsx"
import { useScene } from "../run/Scene.ts"
import { Facts, Section } from "../ui/Content.tsx"
import { Output } from "../ui/Data.tsx"
import { Expandable } from "../ui/Expandable.tsx"
import { Latest } from "../ui/Lists.tsx"
import { StatusIcon } from "../ui/Status.tsx"
import { ChildLink } from "./Children.tsx"
import { Fault } from "./Fault.tsx"

const looks: Record<Step["status"], TaskStatus> = {
  running: "running",
  waiting: "waiting",
  uncertain: "needs_reconciliation",
  completed: "completed",
  failed: "failed",
  timed_out: "failed"
}

const wordsOf = (status: Step["status"]) => status.replace("_", " ")

const results = { step: "Result", sleep: "Result", receive: "Value", child: "Snapshot" }

const deadlines = { step: "Next try", sleep: "Until", receive: "Timeout", child: "Until" }

/** A failure that a person gave is whatever they wrote. */
const hasError = (body: unknown): body is { readonly error: TaskError } =>
  Predicate.isRecord(body) &&
  Predicate.isRecord(body["error"]) &&
  Predicate.isString(body["error"]["_tag"]) &&
  Predicate.isString(body["error"]["message"])

const Details = ({ step, task }: { step: Step; task: Fold.Task }) => {
  const { body, endedAt, failures, kind, runId, startedAt, status, toolCallId, topic, until } = step
  const call = useScene()
    .eventsOf(task.id)
    .find((event) => event.type === "tool.started" && event.toolCallId === toolCallId)
  const child = task.children.find((each) => each.runId === runId)
  const hasFailed = kind !== "receive" && status !== "completed"
  return (
    <>
      <Facts
        facts={{
          Started: date(startedAt),
          Ended: endedAt && date(endedAt),
          [deadlines[kind]]: until && date(until),
          Topic: topic,
          "Earlier failures": failures ? count(failures) : undefined,
          "In the tool": call?.type === "tool.started" ? call.tool : undefined
        }}
      />
      {child && <ChildLink child={child} />}
      {body !== undefined && (
        <Section title={hasFailed ? "Failure" : results[kind]}>
          <Body of={body}>
            {(value) => (hasFailed && hasError(value) ? <Fault error={value.error} /> : <Output value={value} />)}
          </Body>
        </Section>
      )}
    </>
  )
}

const Row = ({ step, task }: { step: Step; task: Fold.Task }) => {
  const { endedAt, kind, name, startedAt, status } = step
  const summary = (
    <>
      <StatusIcon status={looks[status]} label={wordsOf(status)} />
      <strong className="clip grow" title={name}>
        {name}
      </strong>
      {kind !== "step" && <span className="chip">{kind}</span>}
      <small>{status === "completed" && endedAt ? duration(endedAt - startedAt) : wordsOf(status)}</small>
      <small>{time(startedAt)}</small>
    </>
  )
  return (
    <Expandable summary={summary}>
      <Details step={step} task={task} />
    </Expandable>
  )
}

const few = 30

/** A task's steps and waits, in the order that they began. */
export const Steps = ({ task }: { task: Fold.Task }) => {
  const { run } = useScene()
  const [search, setSearch] = useState("")
  const steps = useMemo(() => run.steps(task.id), [run, task])
  const shown = search ? steps.filter(({ name, status }) => includes(`${name} ${wordsOf(status)}`, search)) : steps
  return (
    <>
      {(steps.length > few || search) && (
        <input
          type="search"
          aria-label="Search steps"
          placeholder={`Search ${count(steps.length)} steps by name or status`}
          value={search}
          onChange={({ target }) => setSearch(target.value)}
        />
      )}
      {shown.length === 0 && <p className="calm">{search ? "No step matches." : "It has no steps on record."}</p>}
      <Latest items={shown} step={few}>
        {(step) => <Row key={step.stepId} step={step} task={task} />}
      </Latest>
    </>
  )
}
