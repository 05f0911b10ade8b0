import { describeFilter, sleepOf, wordsIn } from "../model/Colony.ts"
import type { Member } from "../model/Members.ts"
import { Body } from "../run/Body.tsx"
import { useScene } from "../run/Scene.ts"
import { Text } from "../ui/Content.tsx"

export const wakesFor = ({ subscriptions = [] }: Member) =>
  `Wakes for ${[...subscriptions.map(describeFilter), "a pin or a message"].join("; ")}`

/** Why an agent of a colony sleeps, in its own words, and what would wake it. */
export const Sleep = ({ member }: { member: Member }) => {
  const reason = sleepOf(useScene(), member)
  return (
    reason !== undefined && (
      <>
        <Body of={reason}>{(body) => <Text>{wordsIn(body).summary || "It gave no reason."}</Text>}</Body>
        <small>{wakesFor(member)}.</small>
      </>
    )
  )
}
