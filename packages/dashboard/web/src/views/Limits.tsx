import type { Fold, Spend, Usage } from "@effect-swarm/core"
import { useQuery } from "@tanstack/react-query"
import type { ReactNode } from "react"
import type { Raise as Target } from "../../../src/Api.ts"
import { about, call } from "../data/Api.ts"
import { useCanRaiseShared } from "../data/Queries.ts"
import { cost, count, usd } from "../model/Format.ts"
import { hasEnded } from "../model/Tasks.ts"
import { useScene } from "../run/Scene.ts"
import { Ask } from "../ui/Dialog.tsx"
import { Input, told, type Values } from "../ui/Form.tsx"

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

const Raise = ({ limit, target, title }: { title: string; limit: Limit; target: Target }) => {
  const { head } = useScene()
  const send = ({ number }: Values) => {
    const raised = Object.fromEntries(setIn(limit).map(({ name }) => [name, number(name)]))
    return call((api) => api.raiseBudget({ ...about(head), payload: { ...target, ...raised } })).then(
      told("The budget was raised.")
    )
  }
  return (
    <Ask
      opener={{ look: "small", label: "Raise" }}
      title={`Raise the budget: ${title}`}
      submit={{ label: "Raise it" }}
      send={send}
    >
      <p>Tasks that this budget had suspended carry on.</p>
      <div className="fields">
        {setIn(limit).map(({ label, name }) => (
          <Input
            key={name}
            label={label}
            name={name}
            type="number"
            step={name === "usd" ? "any" : 1}
            min={limit[name]}
            defaultValue={limit[name]}
          />
        ))}
      </div>
    </Ask>
  )
}

const Budget = (props: { title: string; limit: Limit; target?: Target | undefined; children: ReactNode }) => (
  <section className="budget" aria-label={props.title}>
    <div className="heading">
      <h3 className="clip">{props.title}</h3>
      {useScene().canSteer && props.target && setIn(props.limit).length > 0 && (
        <Raise {...props} target={props.target} />
      )}
    </div>
    {props.children}
  </section>
)

const Meters = ({ limit, usages, all }: { limit: Limit; usages: ReadonlyArray<Usage | undefined>; all?: true }) => {
  const sum = (pick: (usage: Usage) => number) => usages.reduce((total, usage) => total + (usage ? pick(usage) : 0), 0)
  const dollars = cost({ usd: sum((usage) => usage.usd), unpricedCalls: sum((usage) => usage.unpricedCalls) })
  return (all ? measures : setIn(limit)).map(({ name, ...measure }) => (
    <Meter
      key={name}
      {...measure}
      limit={limit[name]}
      spent={sum((usage) => usage[name])}
      spentAs={name === "usd" ? dollars : undefined}
      held={sum(({ held }) => held[name])}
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
    </Budget>
  ))
}

const mostShown = 10

/** The tasks that their own budgets have stopped, then those nearest to that. */
const tightest = (run: Fold.Run, tasks: ReadonlyArray<Fold.Task>) =>
  tasks
    .flatMap(({ error, id, status, usage }) => {
      const limit = usage || error?.budget ? run.budgetOf(id) : {}
      const shares = setIn(limit).map(({ name }) => (usage?.[name] ?? 0) / (limit[name] || 1))
      return shares.length > 0
        ? { id, limit, status, usage, share: Math.max(...shares) + Number(error?.budget === "task") }
        : []
    })
    .toSorted((a, b) => b.share - a.share)
    .slice(0, mostShown)

export const Limits = () => {
  const { colony, isPast, run, tasks: byId } = useScene()
  const tasks = [...byId.values()]
  const [own, ...shared] = run.budgets()
  const limit = own?.limit ?? {}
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
      {tightest(run, tasks).map(({ id, limit, status, usage }) => (
        <Budget key={id} title={`Task ${id}`} limit={limit} target={hasEnded(status) ? undefined : { taskId: id }}>
          <Meters limit={limit} usages={[usage]} />
        </Budget>
      ))}
    </section>
  )
}
