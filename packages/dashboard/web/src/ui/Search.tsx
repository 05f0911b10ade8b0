import { Search as Glass } from "lucide-react"
import { useRef } from "react"
import { amend } from "../data/Route.ts"
import { useDraft, useKey } from "./Hooks.ts"

/** The search box of a view. Its text is in the address. */
export const Search = ({ label, value = "" }: { label: string; value: string | undefined }) => {
  const input = useRef<HTMLInputElement>(null)
  const [text, setText] = useDraft(value, (q) => amend({ q: q || undefined }))
  useKey("/", () => input.current?.focus())
  return (
    <div className="search">
      <Glass />
      <input
        ref={input}
        type="search"
        aria-label={label}
        aria-keyshortcuts="/"
        placeholder={label}
        maxLength={200}
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <kbd>/</kbd>
    </div>
  )
}
