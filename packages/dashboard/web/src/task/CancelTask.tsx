import type { Fold } from "@effect-swarm/core"
import { OctagonX } from "lucide-react"
import { about } from "../data/Api.ts"
import { hasEnded } from "../model/Tasks.ts"
import { useScene } from "../run/Scene.ts"
import { Ask } from "../ui/Dialog.tsx"
import type { Send } from "../ui/Form.tsx"
import { useEver } from "../ui/UseKept.ts"
import { ForGood } from "./TaskCards.tsx"

export const CancelTask = ({ task: { children, id, status } }: { task: Fold.Task }) => {
  const { canSteer, head, obstacle } = useScene()
  const send: Send = async ({ outcomeOf, requestId }) => {
    const { path, urlParams } = about(head)
    const request = { path: { ...path, taskId: id }, urlParams, payload: { requestId } }
    const { unchanged } = await outcomeOf(head, (api) => api.cancelTask(request))
    return unchanged ? "Someone had already cancelled the task." : "The task is cancelled."
  }
  if (!useEver(canSteer && !hasEnded(status))) return null
  return (
    <Ask
      opener={{ look: "small", label: "Cancel the task", icon: OctagonX }}
      title={`Cancel ${id}?`}
      submit={{ look: "danger", label: "End it for good" }}
      obstacle={hasEnded(status) ? "The task has ended." : obstacle}
      send={send}
    >
      <ForGood id={id} />
      <p>
        The rest of the run goes on.
        {status === "running" && " It ends once its attempt has stopped, and what that has done is not undone."}
        {children.some((child) => child.status === "running" || child.status === "suspended") &&
          " Its unfinished child runs are cancelled too."}
      </p>
    </Ask>
  )
}
