import type { RunStatus, TaskStatus } from "@effect-swarm/core"
import {
  Ban,
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CircleSlash,
  CircleX,
  Clock,
  Hand,
  LoaderCircle,
  TriangleAlert,
  Unplug
} from "lucide-react"
import { count } from "../model/Format.ts"
import { type Counts, taskStatuses } from "../model/Tasks.ts"

type Any = RunStatus | TaskStatus | "crashed"

const icons = {
  pending: CircleDashed,
  running: LoaderCircle,
  waiting: Clock,
  suspended: Hand,
  needs_reconciliation: TriangleAlert,
  completed: CircleCheck,
  partial: CircleAlert,
  failed: CircleX,
  blocked: Ban,
  cancelled: CircleSlash,
  crashed: Unplug
}

export const labelOf = (status: Any) => status.replace("_", " ")

export const StatusIcon = ({ status, label = labelOf(status) }: { status: Any; label?: string }) => {
  const Icon = icons[status]
  return <Icon className="status-icon" data-status={status} role="img" aria-label={label} />
}

export const Status = ({ status, label = labelOf(status) }: { status: Any; label?: string | undefined }) => {
  const Icon = icons[status]
  return (
    <span className="status" data-status={status}>
      <Icon />
      {label}
    </span>
  )
}

const presentIn = (counts: Counts) => taskStatuses.filter((status) => counts[status])

const describeCounts = (counts: Counts) =>
  presentIn(counts)
    .map((status) => `${count(counts[status] ?? 0)} ${labelOf(status)}`)
    .join(", ")

export const Progress = ({ counts }: { counts: Counts }) => (
  <span className="progress" role="img" aria-label={describeCounts(counts)} title={describeCounts(counts)}>
    {presentIn(counts).map((status) => (
      <span key={status} data-status={status} style={{ flexGrow: counts[status] }} />
    ))}
  </span>
)

/** A count for each status that occurs. */
export const Tally = ({ counts }: { counts: Counts }) => (
  <span className="tally" title={describeCounts(counts)}>
    {presentIn(counts).map((status) => (
      <span key={status}>
        <StatusIcon status={status} />
        {count(counts[status] ?? 0)}
      </span>
    ))}
  </span>
)
