import type { Fold, Spend, Usage } from "@effect-swarm/core"
import { useQuery } from "@tanstack/react-query"
import type { ReactNode } from "react"
import type { Raise as Target } from "../../../src/Api.ts"
import { about, call } from "../data/Api.ts"
import { useCanRaiseShared } from "../data/Session.ts"
import { cost, tokens } from "../model/Cost.ts"
import { count, usd } from "../model/Format.ts"
import { explain } from "../model/Remedies.ts"
import { hasEnded } from "../model/Tasks.ts"
import { useBillOf, useScene } from "../run/Scene.ts"
import { Ask } from "../ui/Dialog.tsx"
import { Input } from "../ui/Fields.tsx"
import type { Send, Values } from "../ui/Form.tsx"
import { Subject } from "../ui/Subject.tsx"
import { useEver, useIsAttended, useKept } from "../ui/UseKept.ts"

type Limit = { readonly [Measure in keyof Spend]?: number | undefined }

const measures = [
  { name: "usd", label: "Dollars", show: usd },
  { name: "tokens", label: "Tokens", show: count },
  { name: "modelCalls", label: "Model calls", show: count }
] as const

const setIn = (limit: Limit) => measures.filter(({ name }) => limit[name] !== undefined)

const Meter = (props: {
  label: string
  spent: number
  held?: number
  limit: number | undefined
  show: typeof count
  /** In place of the figure for `spent`. */
  spentAs?: string | undefined
}) => {
  const { held, label, limit, show, spent, spentAs = show(spent) } = props
  const share = (amount = 0) => (limit ? (100 * amount) / limit : 0)
  return (
    <div className="meter" role="group" aria-label={label}>
      <span>{label}</span>
      <small>
        <strong>{spentAs}</strong> {held === undefined ? "used" : `spent, ${show(held)} held`}
        {limit === undefined ? ", no limit" : ` of ${show(limit)}`}
      </small>
      {limit !== undefined && (
        <span className="progress" data-status={share(spent) >= 90 ? "partial" : "running"}>
          <span style={{ width: `${share(spent)}%` }} />
          <span className="held" style={{ width: `${share(held)}%` }} />
        </span>
      )}
    </div>
  )
}

/** What a task that the budget has stopped was told, which says how much it needs. */
const needOf = (tasks: Iterable<Fold.Task>, { key, taskId }: Target) => {
  const kind = key !== undefined ? "shared" : taskId !== undefined ? "task" : "run"
  const stopped = [...tasks].find(
    ({ error, id, status }) => status === "suspended" && error?.budget === kind && id === (taskId ?? id)
  )
  return stopped?.error && explain(stopped.error)
}

const Raise = ({
  limit,
  obstacle,
  target,
  title
}: {
  title: string
  limit: Limit
  target: Target
  obstacle?: string | undefined
}) => {
  const { head, tasks, ...scene } = useScene()
  const need = needOf(tasks.values(), target)
  const send: Send<Values> = async ({ isChanged, number, outcomeOf, requestId }) => {
    const raised = setIn(limit).filter(({ name }) => isChanged(name) && (number(name) ?? limit[name]) !== limit[name])
    if (raised.length === 0) throw new Error("Nothing was changed. Enter a limit that is higher than the present one.")
    const payload = { ...target, ...Object.fromEntries(raised.map(({ name }) => [name, number(name)])), requestId }
    const { unchanged } = await outcomeOf(head, (api) => api.raiseBudget({ ...about(head), payload }))
    if (unchanged) throw new Error("Someone had already raised it to that, so nothing was changed.")
    return "The budget was raised."
  }
  return (
    <Ask
      opener={{ look: "small", label: "Raise" }}
      title={`Raise the budget: ${title}`}
      submit={{ label: "Raise it" }}
      obstacle={scene.obstacle ?? obstacle}
      send={send}
    >
      <div className="fields">
        {setIn(limit).map(({ label, name }) => (
          <Input
            key={name}
            label={label}
            name={name}
            type="number"
            step={name === "usd" ? "any" : 1}
            min={0}
            initial={String(limit[name])}
          />
        ))}
      </div>
      <p>{need} Tasks that this budget had suspended then carry on.</p>
    </Ask>
  )
}

const Budget = (props: {
  title: string
  limit: Limit
  target?: Target | undefined
  obstacle?: string | undefined
  children: ReactNode
}) => (
  <section className="budget" aria-label={props.title}>
    <div className="heading">
      <h3 className="clip">{props.title}</h3>
      {useEver(useScene().canSteer) && props.target && setIn(props.limit).length > 0 && (
        <Subject name={props.title}>
          <Raise {...props} target={props.target} />
        </Subject>
      )}
    </div>
    {props.children}
  </section>
)

const Meters = ({ limit, usages, all }: { limit: Limit; usages: ReadonlyArray<Usage | undefined>; all?: true }) => {
  const { isDriven } = useScene()

  const bill = useBillOf()(usages)
  const shown = { usd: cost(bill), tokens: tokens(bill, count), modelCalls: undefined }
  return (all ? measures : setIn(limit)).map(({ name, ...measure }) => (
    <Meter
      key={name}
      {...measure}
      limit={limit[name]}
      spent={bill[name]}
      spentAs={shown[name]}
      held={usages.reduce((sum, usage) => sum + ((isDriven ? usage?.held : usage?.heldForChildren)?.[name] ?? 0), 0)}
    />
  ))
}

/** Other runs spend these too, so only the store knows their use, and only as it is now. */
const Shared = () => {
  const { head } = useScene()
  const canRaise = useCanRaiseShared()
  const { data } = useQuery({ queryKey: ["budgets", head.uid], queryFn: () => call((api) => api.budgets(about(head))) })
  return data?.items.map(({ key, limit, used, window }, index) => (
    <Budget
      key={index}
      title={`Shared ${key}${window ? `, this ${window}` : ""}`}
      limit={limit}
      target={canRaise ? { key, window } : undefined}
    >
      {setIn(limit).map(({ name, ...measure }) => (
        <Meter key={name} {...measure} limit={limit[name]} spent={used[name]} />
      ))}
      <small>This counts the estimates of calls that are in flight or were lost, and no call without a price.</small>
    </Budget>
  ))
}

const mostShown = 10

/** The tasks that their own budgets have stopped, then those nearest to that. */
const tightest = (run: Fold.Run, tasks: ReadonlyArray<Fold.Task>) =>
  tasks
    .flatMap(({ error, id, usage }) => {
      const limit = usage || error?.budget ? run.budgetOf(id) : {}
      const shares = setIn(limit).map(({ name }) => (usage?.[name] ?? 0) / (limit[name] || 1))
      return shares.length > 0 ? { id, share: Math.max(...shares) + Number(error?.budget === "task") } : []
    })
    .toSorted((a, b) => b.share - a.share)
    .slice(0, mostShown)

export const Limits = () => {
  const { colony, isPast, run, tasks: byId } = useScene()
  const tasks = [...byId.values()]
  const [own, ...shared] = run.budgets()
  const limit = own?.limit ?? {}
  const mode = useIsAttended(".controls :is(button, input, select, textarea), dialog") ? "grow" : "follow"
  const { kept } = useKept(tightest(run, tasks), ({ id }) => id, mode)
  const cohorts = Map.groupBy(
    tasks.filter(({ plan }) => plan.cohort?.budget),
    ({ plan }) => plan.cohort?.id
  )
  return (
    <section className="card padded" aria-label="Limits">
      <h2>Limits</h2>
      <Budget title="This run" limit={limit} target={{}}>
        <Meters limit={limit} usages={[run.usage()]} all />
        <Meter label="Tasks at once" spent={run.counts.running} limit={run.concurrency} show={count} />
        {colony && <Meter label="Turns" spent={colony.turns} limit={colony.settings.maxTotalTurns} show={count} />}
        {colony && <Meter label="Agents" spent={colony.agents.length} limit={colony.settings.maxAgents} show={count} />}
      </Budget>
      {shared.length > 0 && !isPast && <Shared />}
      {[...cohorts].slice(-mostShown).map(([id, members]) => (
        <Budget key={id} title={`Cohort ${id}`} limit={{}}>
          <Meters limit={members.at(-1)?.plan.cohort?.budget ?? {}} usages={members.map(({ usage }) => usage)} />
        </Budget>
      ))}
      {kept.map(({ key: id }) => {
        const { status = "pending", usage } = byId.get(id) ?? {}
        const limit = run.budgetOf(id)
        return (
          <Budget
            key={id}
            title={`Task ${id}`}
            limit={limit}
            target={{ taskId: id }}
            obstacle={hasEnded(status) ? "The task has ended." : undefined}
          >
            <Meters limit={limit} usages={[usage]} />
          </Budget>
        )
      })}
    </section>
  )
}
