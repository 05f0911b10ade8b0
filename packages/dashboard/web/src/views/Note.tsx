import { Pin } from "lucide-react"
import type { Note } from "../model/Board.ts"
import { time } from "../model/Format.ts"
import { Body } from "../run/Body.tsx"
import { leaveView, useBodyOf, useLink, useScene } from "../run/Scene.ts"
import { Avatar } from "../ui/Avatar.tsx"
import { Text, Value } from "../ui/Content.tsx"

interface Written {
  readonly text: string
  readonly data?: unknown
}

/** The address of a note on the board, or of any other event in the list of them. */
const useEventLink = () => {
  const { event } = useScene()
  const link = useLink()
  return (sequence: number) =>
    link({ ...leaveView, view: event(sequence)?.type === "channel.posted" ? "board" : "events", event: sequence })
}

const Citation = ({ sequence }: { sequence: number }) => <a href={useEventLink()(sequence)}>#{sequence}</a>

export const NoteCard = ({ note }: { note: Note }) => {
  const { colony, event, place } = useScene()
  const link = useLink()
  const { author, duplicateOf, kind, refs = [], sequence, tags = [], taskId, to } = note
  const isCited = (id: number) => refs.includes(id) || (id < sequence && event(id)?.type === "channel.posted")
  const withLinks = (text: string) =>
    text.split(/(#\d+\b)/).map((piece, index) => {
      const id = Number(piece.slice(1))
      return index % 2 === 1 && isCited(id) ? <Citation key={index} sequence={id} /> : piece
    })
  return (
    <article className="note" aria-label={`Note ${sequence}`} aria-current={sequence === place.event}>
      <Avatar name={author} />
      <div className="grow">
        <header>
          <a className="clip author" href={taskId === undefined ? undefined : link({ task: taskId })}>
            {author}
          </a>
          {to !== undefined && <small className="clip">to {to}</small>}
          <small className="clip">in {note.channel}</small>
          {colony?.pins.some(({ eventId }) => eventId === sequence) && <Pin role="img" aria-label="Pinned" />}
          <small className="end">
            #{sequence} · {time(note.timestamp)}
          </small>
        </header>
        <Body of={sequence}>
          {({ data, text }: Written) => (
            <>
              <Text render={withLinks}>{text}</Text>
              {data !== undefined && (
                <details>
                  <summary>Data</summary>
                  <Value value={data} />
                </details>
              )}
            </>
          )}
        </Body>
        <div className="chips">
          {[kind, ...tags].map(
            (tag, index) =>
              tag !== undefined && (
                <span key={index} className="chip">
                  <span className="clip">{tag}</span>
                </span>
              )
          )}
          {refs.length > 0 && <small>Cites</small>}
          {refs.map((ref, index) => (
            <Citation key={index} sequence={ref} />
          ))}
          {duplicateOf !== undefined && (
            <small>
              Repeats <Citation sequence={duplicateOf} />
            </small>
          )}
        </div>
      </div>
    </article>
  )
}

/** The start of a pinned or claimed event, as a link to it. */
export const Excerpt = ({ caption, sequence }: { sequence: number; caption: string }) => {
  const type = useScene().event(sequence)?.type
  const written = useBodyOf<Written>(type === "channel.posted" ? sequence : undefined).data
  return (
    <a className="card excerpt" href={useEventLink()(sequence)}>
      <p data-multiline>{written?.text.slice(0, 300) ?? type}</p>
      <small>
        #{sequence} · {caption}
      </small>
    </a>
  )
}
