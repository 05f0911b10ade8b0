import { Archive, ArchiveRestore, OctagonX, Trash2 } from "lucide-react"
import type { Head } from "../../../src/Api.ts"
import { about, call } from "../data/Api.ts"
import { navigate, useRoute } from "../data/Route.ts"
import { hasEnded } from "../model/Tasks.ts"
import { Ask } from "../ui/Dialog.tsx"
import { Action, told } from "../ui/Form.tsx"

/** Stop, archive, restore and delete, as far as each applies. */
export const Housekeeping = ({ run }: { run: Pick<Head, "scope" | "runId" | "status" | "archived"> }) => {
  const route = useRoute()
  const stop = () => call((api) => api.cancel({ ...about(run), payload: {} })).then(told("The run was stopped."))
  const archive = () => call((api) => api.archive(about(run))).then(() => "The run was archived.")
  const restore = () => call((api) => api.restore(about(run))).then(() => "The run was restored.")
  const remove = async () => {
    await call((api) => api.delete(about(run)))
    if (route && "runId" in route) navigate({})
    return "The run was deleted."
  }
  return (
    <>
      {run.archived ? (
        <Action look="icon" label="Restore" icon={ArchiveRestore} send={restore} />
      ) : (
        <Action look="icon" label="Archive" icon={Archive} send={archive} />
      )}
      {hasEnded(run.status) ? (
        <Ask
          key="delete"
          opener={{ look: "icon", label: "Delete", icon: Trash2 }}
          title="Delete this run?"
          submit={{ look: "danger", label: "Delete for good" }}
          send={remove}
        >
          <p>
            The journal of <strong>{run.runId}</strong> is removed from the store, and cannot be brought back. Its forks
            are unharmed.
          </p>
        </Ask>
      ) : (
        <Ask
          key="stop"
          opener={{ look: "icon", label: "Stop", icon: OctagonX }}
          title="Stop this run?"
          submit={{ look: "danger", label: "Stop the run" }}
          send={stop}
        >
          <p>
            The unfinished tasks of <strong>{run.runId}</strong> are cancelled. A rerun can pick up from what it has
            finished.
          </p>
        </Ask>
      )}
    </>
  )
}
