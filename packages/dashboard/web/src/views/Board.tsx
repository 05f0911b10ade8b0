import { Hash } from "lucide-react"
import { useMemo } from "react"
import { about, call } from "../data/Api.ts"
import { searchInterval, usePages } from "../data/Queries.ts"
import { type Channel, channelsOf, claimsOf, inOrder } from "../model/Board.ts"
import { count } from "../model/Format.ts"
import { hasEnded } from "../model/Tasks.ts"
import { useLink, useScene } from "../run/Scene.ts"
import { Button } from "../ui/Form.tsx"
import { Latest, VirtualList } from "../ui/Lists.tsx"
import { Problem } from "../ui/Notices.tsx"
import { Search } from "../ui/Search.tsx"
import { Excerpt, NoteCard } from "./Note.tsx"

const Tabs = ({ channels, total }: { channels: ReadonlyArray<Channel>; total: number }) => {
  const { place } = useScene()
  const link = useLink()
  return (
    <nav className="pills" aria-label="Channels">
      <a href={link({ channel: undefined, event: undefined })} aria-current={place.channel === undefined && "page"}>
        All <small>{count(total)}</small>
      </a>
      <Latest items={channels}>
        {({ name, notes, purpose }) => (
          <a
            key={name}
            href={link({ channel: name, event: undefined })}
            title={purpose}
            aria-current={name === place.channel && "page"}
          >
            <Hash />
            <span className="clip">{name}</span> <small>{count(notes.length)}</small>
          </a>
        )}
      </Latest>
    </nav>
  )
}

const PinsAndClaims = ({ channels }: { channels: ReadonlyArray<Channel> }) => {
  const scene = useScene()
  const { pins } = scene.colony ?? {}
  const claims = claimsOf(scene, channels)
  return (
    <div className="side marks" tabIndex={0}>
      {pins && (
        <section aria-label="Pins">
          <h3>Pins</h3>
          {pins.length === 0 && <small>Nothing is pinned.</small>}
          <Latest items={pins}>
            {({ by, eventId }) => <Excerpt key={eventId} sequence={eventId} caption={`pinned by ${by.join(", ")}`} />}
          </Latest>
        </section>
      )}
      <section aria-label="Claims">
        <h3>Claims</h3>
        {claims.length === 0 && <small>Nothing is claimed.</small>}
        <Latest items={claims.map((claim, index) => ({ ...claim, index }))}>
          {({ eventId, holders, index, key }) => {
            const caption = holders.length > 0 ? `held by ${holders.join(", ")}` : "free"
            if (eventId !== undefined) return <Excerpt key={index} sequence={eventId} caption={caption} />
            return (
              <div key={index} className="card excerpt">
                <p>{key}</p>
                <small>{caption}</small>
              </div>
            )
          }}
        </Latest>
      </section>
    </div>
  )
}

export const Board = () => {
  const scene = useScene()
  const { head, place, sequence } = scene
  const { q: search } = place
  const channels = useMemo(() => channelsOf(scene), [sequence])
  const all = useMemo(() => inOrder(channels.map(({ notes }) => notes)), [channels])
  const channel = channels.find(({ name }) => name === place.channel)
  // The page has no note's text until it shows it, so the server searches.
  const found = usePages(
    ["notes", head.uid, search],
    (cursor) => call((api) => api.notes(about(head, { search, cursor, limit: 200 }))),
    { enabled: search !== undefined, refetchInterval: !hasEnded(head.status) && searchInterval }
  )
  const hits = search === undefined ? undefined : new Set(found.items?.map(({ id }) => id))
  const inChannel = place.channel === undefined ? all : (channel?.notes ?? [])
  const notes = hits ? inChannel.filter((note) => hits.has(note.sequence)) : inChannel
  return (
    <div className="board">
      <div className="view">
        <div className="toolbar">
          <Tabs channels={channels} total={all.length} />
          {hits && found.more && <Button look="small" label="Find older notes" onClick={found.more} />}
          <Search label="Search notes" value={search} />
        </div>
        {channel?.purpose && <small className="purpose clip">{channel.purpose}</small>}
        {hits && <Problem error={found.error} />}
        <VirtualList
          key={JSON.stringify([place.channel, search])}
          label="Notes"
          items={notes}
          rowHeight={88}
          follows
          reveal={place.event === undefined ? -1 : notes.findIndex((note) => note.sequence === place.event)}
          empty={hits ? (found.items ? "No note matches." : "Searching…") : "Nobody has posted here yet."}
        >
          {(note) => <NoteCard key={note.sequence} note={note} />}
        </VirtualList>
      </div>
      {place.task === undefined && <PinsAndClaims channels={channel ? [channel] : channels} />}
    </div>
  )
}
