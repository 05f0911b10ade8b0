import type { TaskError } from "@effect-swarm/core"
import { explain } from "../model/Remedies.ts"
import { Text } from "../ui/Content.tsx"

export const Fault = ({ error }: { error: TaskError }) => (
  <div className="fault" data-status="failed">
    <strong>{error._tag}</strong>
    <Text>{explain(error)}</Text>
    {error.stack && (
      <details>
        <summary>Stack</summary>
        <Text code>{error.stack}</Text>
      </details>
    )}
    {error.cause && <Fault error={error.cause} />}
  </div>
)
