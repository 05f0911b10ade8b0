import type { Fold, TaskError } from "@effect-swarm/core"
import { useCanWrite } from "../data/Queries.ts"
import { cost, count, time } from "../model/Format.ts"
import { bindingOf, isAgent, isStalled } from "../model/Tasks.ts"
import { Body } from "../run/Body.tsx"
import { type Content, Fork } from "../run/Fork.tsx"
import { useLink, useScene } from "../run/Scene.ts"
import { messageOf } from "../model/Remedies.ts"
import { Facts, Parts, Section, Text, Value } from "../ui/Content.tsx"
import { Latest } from "../ui/Lists.tsx"
import { Decisions } from "./Decisions.tsx"

const Fault = ({ error }: { error: TaskError }) => (
  <div className="fault" data-status="failed">
    <strong>{error._tag}</strong>
    <Text>{messageOf(error)}</Text>
    {error.stack && (
      <details>
        <summary>Stack</summary>
        <Text code>{error.stack}</Text>
      </details>
    )}
    {error.cause && <Fault error={error.cause} />}
  </div>
)

const Related = ({ ids = [], title }: { title: string; ids: ReadonlyArray<string> | undefined }) => {
  const { tasks } = useScene()
  const link = useLink()
  if (ids.length === 0) return null
  return (
    <Section title={title}>
      <div className="chips">
        <Latest items={[...new Set(ids)]}>
          {(id) => (
            <a key={id} className="chip dotted" data-status={tasks.get(id)?.status} href={link({ task: id })}>
              <span className="clip">{id}</span>
            </a>
          )}
        </Latest>
      </div>
    </Section>
  )
}

const Given = ({ input, prompt }: Content) => (
  <>
    {prompt !== undefined && (
      <Section title="Prompt">
        <Parts parts={prompt} />
      </Section>
    )}
    {input !== undefined && (
      <Section title="Input">
        <Value value={input} />
      </Section>
    )}
  </>
)

export const Overview = ({ task }: { task: Fold.Task }) => {
  const { tasks } = useScene()
  const { content, error, id, output, parentId, plan, retryAt, usage } = task
  const children = [...tasks.values()].flatMap((other) => (other.parentId === id ? other.id : []))
  return (
    <>
      <Decisions task={task} />
      <Facts
        facts={{
          [isAgent(task) ? "Agent" : "Reducer"]: bindingOf(task),
          Attempts: task.attempt,
          Cost: usage && cost(usage),
          "Model calls": usage && count(usage.modelCalls),
          "Tokens in": usage && count(usage.inputTokens),
          "Tokens out": usage && count(usage.outputTokens),
          "Retries at": retryAt && time(retryAt),
          "Waiting for": isStalled(task) ? "a runner" : task.waitingFor
        }}
      />
      {isStalled(task) && <p>{task.waitingFor}</p>}
      {task.trimmed && <p>Its model was at some point sent less than the whole conversation.</p>}
      {error && (task.status !== "needs_reconciliation" || error._tag === "EffectWouldRepeat") && (
        <Section title="Error">
          <Fault error={error} />
        </Section>
      )}
      {content !== undefined && <Body of={content}>{(given: Content) => <Given {...given} />}</Body>}
      {output !== undefined && (
        <Section title={task.forced ? "Output (forced)" : "Output"}>
          {task.forced && <p>Its agent ran out of steps and had to answer, so this may be incomplete.</p>}
          <Body of={output}>{(value) => <Value value={value} />}</Body>
        </Section>
      )}
      <Related title="Depends on" ids={plan.dependsOn} />
      <Related title="Runs after" ids={[...(plan.after ?? []), ...(plan.afterTree ?? [])]} />
      <Related title="Spawned by" ids={parentId === undefined ? [] : [parentId]} />
      <Related title="Spawned" ids={children} />
      {useCanWrite() && (
        <div>
          <Fork task={task} />
        </div>
      )}
    </>
  )
}
