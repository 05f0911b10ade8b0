import * as Arr from "effect/Array"
import * as Predicate from "effect/Predicate"
import { Bot, CornerDownRight } from "lucide-react"
import { useMemo, useRef } from "react"
import { compact, cost, includes, plural } from "../model/Format.ts"
import { activityOf, type Member, membersOf } from "../model/Members.ts"
import { countsOf } from "../model/Tasks.ts"
import { useBodyOf, useLink, useScene } from "../run/Scene.ts"
import { Avatar } from "../ui/Avatar.tsx"
import { useSize } from "../ui/Hooks.ts"
import { VirtualList } from "../ui/Lists.tsx"
import { Empty } from "../ui/Notices.tsx"
import { Search } from "../ui/Search.tsx"
import { Status, StatusIcon, Tally } from "../ui/Status.tsx"

const tileWidth = 300

/** A colonist's summary or prose, or a teammate's answer if it is text. */
const wordsIn = (body: unknown) =>
  (Predicate.isRecord(body) ? [body["summary"], body["text"]] : [body]).find(Predicate.isString)

const Tile = ({ member }: { member: Member }) => {
  const scene = useScene()
  const link = useLink()
  const { lastWords, model, name, parent, role, task, tasks, tier, turns } = member
  const said = useBodyOf(task.status === "completed" ? (lastWords ?? task.output) : undefined).data
  const spent = (measure: "usd" | "tokens" | "unpricedCalls") =>
    tasks.reduce((sum, { usage }) => sum + (usage?.[measure] ?? 0), 0)
  return (
    <article className="card tile" aria-label={name} aria-current={task.id === scene.place.task}>
      <header>
        <Avatar name={name} />
        <span className="grow">
          <a
            className="clip cover"
            href={link({ task: task.id, tab: task.calls.length > 0 ? undefined : "conversation" })}
          >
            {name}
          </a>
          <small className="clip">{role}</small>
        </span>
        <Status status={task.status} />
      </header>
      <p data-multiline>{(wordsIn(said) ?? activityOf(scene, task)).slice(0, 300)}</p>
      <div className="chips">
        {task.forced && <span className="chip">forced</span>}
        {model !== undefined && (
          <span className="chip">
            <span className="clip">{model}</span>
          </span>
        )}
        {tier && <span className="chip">{tier}</span>}
      </div>
      <footer>
        <small className="clip grow">{parent !== undefined && `Spawned by ${parent}`}</small>
        <small>
          {plural(turns, "turn")} · {compact(spent("tokens"))} tokens ·{" "}
          <strong>{cost({ usd: spent("usd"), unpricedCalls: spent("unpricedCalls") })}</strong>
        </small>
      </footer>
    </article>
  )
}

const Lineage = ({ members }: { members: ReadonlyArray<Member> }) => {
  const link = useLink()
  return (
    <section className="side lineage" aria-label="Who spawned whom">
      <h3>Who spawned whom</h3>
      <VirtualList label="Lineage" items={members} rowHeight={30} empty="Nobody yet.">
        {({ depth, name, task }) => (
          <a
            className="line"
            href={link({ task: task.id })}
            style={{ paddingLeft: 16 + Math.min(Math.max(depth - 1, 0), 8) * 22 }}
          >
            {depth > 0 && <CornerDownRight className="muted" />}
            <StatusIcon status={task.status} />
            <span className="clip">{name}</span>
          </a>
        )}
      </VirtualList>
    </section>
  )
}

const Goal = ({ sequence }: { sequence: number }) => {
  const goal = useBodyOf<string>(sequence).data?.slice(0, 1000)
  return (
    <span className="clip grow muted goal" title={goal} data-multiline>
      <strong>Goal</strong> {goal}
    </span>
  )
}

export const Agents = () => {
  const scene = useScene()
  const { colony, place, tasks } = scene
  const members = useMemo(() => membersOf(scene), [tasks])
  const view = useRef<HTMLDivElement>(null)
  const columns = Math.max(1, Math.floor(useSize(view).width / tileWidth))
  const shown = members.filter(({ name, role }) => includes(`${name} ${role}`, place.q ?? ""))
  return (
    <>
      <div ref={view} className="view">
        <div className="toolbar">
          <Search label="Search agents" value={place.q} />
          <Tally counts={countsOf(members.map(({ task }) => task))} />
          {colony && <Goal sequence={colony.goal} />}
        </div>
        {members.length === 0 ? (
          <Empty icon={Bot} title="There are no agents at this point">
            <p>The members of a team or a colony appear here.</p>
          </Empty>
        ) : (
          <VirtualList label="Agents" items={Arr.chunksOf(shown, columns)} rowHeight={190} empty="No agent matches.">
            {(row) => (
              <div className="tiles" style={{ gridTemplateColumns: `repeat(${columns}, minmax(0, 1fr))` }}>
                {row.map((member) => (
                  <Tile key={member.task.id} member={member} />
                ))}
              </div>
            )}
          </VirtualList>
        )}
      </div>
      {colony && place.task === undefined && <Lineage members={members} />}
    </>
  )
}
