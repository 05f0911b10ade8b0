import type { Fold, Model } from "@effect-swarm/core"
import { GitFork, Pencil, RotateCcw } from "lucide-react"
import { useState } from "react"
import type { Fork as Request } from "../../../src/Api.ts"
import { about, call } from "../data/Api.ts"
import { fromJson, toJson } from "../data/Json.ts"
import { navigate, placeOf } from "../data/Route.ts"
import { count } from "../model/Format.ts"
import { isAgent } from "../model/Tasks.ts"
import { Ask } from "../ui/Dialog.tsx"
import { Action, Input, JsonArea, Select, TextArea, type Values } from "../ui/Form.tsx"
import { Loading, Problem } from "../ui/Notices.tsx"
import { useBodyOf, useScene } from "./Scene.ts"

export interface Content {
  readonly prompt?: Model.Prompt
  readonly input?: unknown
}

export const Rerun = () => {
  const { head } = useScene()
  const send = async () => {
    navigate(placeOf(await call((api) => api.rerun({ ...about(head), payload: {} }))))
    return "This is the rerun. It keeps what had succeeded."
  }
  return (
    <Action look="primary" label="Rerun" icon={RotateCcw} title="Keep the successes, and redo the rest" send={send} />
  )
}

const EditFields = ({ task }: { task: Fold.Task }) => {
  const [part, setPart] = useState(isAgent(task) ? "prompt" : "input")
  const [content, output] = [useBodyOf<Content>(task.content), useBodyOf(task.output)]
  if (content.isLoading || output.isLoading) return <Loading />
  const { input = null, prompt = "" } = content.data ?? {}
  return (
    <>
      <Problem error={content.error ?? output.error} />
      <Select label="Change" name="part" value={part} onChange={({ target }) => setPart(target.value)}>
        {isAgent(task) && <option value="prompt">The prompt</option>}
        <option value="input">The input</option>
        <option value="output">The output</option>
      </Select>
      {part === "prompt" && typeof prompt === "string" && (
        <TextArea label="New prompt" name="text" rows={7} defaultValue={prompt} required />
      )}
      {part === "prompt" && typeof prompt !== "string" && (
        <JsonArea label="New prompt" name="json" defaultValue={toJson(prompt)} />
      )}
      {part === "input" && <JsonArea label="New input" name="json" defaultValue={toJson(input)} />}
      {part === "output" && (
        <JsonArea
          label="New output"
          name="json"
          hint="The task completes with this, and does not run."
          defaultValue={toJson(output.data ?? null)}
        />
      )}
    </>
  )
}

const editsOf = ({ id }: Fold.Task, { filled, text }: Values): Request["edits"] => ({
  [id]: { [text("part")]: filled("text") ?? fromJson(text("json"), `The ${text("part")}`) }
})

/** Forks at the event that the page shows, with a change to `task` if there is one. */
export const Fork = ({ task }: { task?: Fold.Task }) => {
  const { head, isPast, sequence } = useScene()
  const send = async (values: Values) => {
    const payload = {
      atSequence: isPast ? sequence : undefined,
      runId: values.filled("runId"),
      edits: task && editsOf(task, values)
    }
    navigate(placeOf(await call((api) => api.fork({ ...about(head), payload }))))
    return "This is the fork. The original is untouched."
  }
  return (
    <Ask
      opener={task ? { look: "small", label: "Edit and fork", icon: Pencil } : { label: "Fork", icon: GitFork }}
      title={isPast ? `Fork at event ${count(sequence)}` : "Fork at the latest event"}
      submit={{ label: "Start the fork" }}
      send={send}
    >
      <p>
        A new run starts from this point. Finished work is reused and not paid for again.{" "}
        {task ? "What depends on your change runs again." : "To change a task, open it and choose “Edit and fork”."}
      </p>
      {task && <EditFields task={task} />}
      <Input label="New run id" name="runId" placeholder="Generated" />
    </Ask>
  )
}
