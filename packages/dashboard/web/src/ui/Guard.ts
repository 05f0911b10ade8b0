// A click counts only if the person can have seen what they clicked. So a button that writes, marked `data-writes`,
// takes none just after it has appeared, moved, changed or been uncovered.
import { announce } from "./Toasts.tsx"

/** Longer than the gap in a double click, and than it takes to hold back a click that is under way. */
const settleMillis = 600

const seen = new WeakMap<HTMLElement, { readonly look: string; readonly timer: number }>()

/** Scrolling is the person's own doing, and changes none of this. */
const lookOf = (button: HTMLButtonElement) => {
  let [x, y] = [0, 0]
  for (let box: Element | null = button; box instanceof HTMLElement; box = box.offsetParent)
    [x, y] = [x + box.offsetLeft, y + box.offsetTop]
  const isCovered = document.querySelector("dialog[open]")?.contains(button) === false
  return JSON.stringify([x, y, button.ariaLabel, button.ariaBusy, button.disabled, isCovered])
}

const inspect = (button: HTMLButtonElement) => {
  const [before, look] = [seen.get(button), lookOf(button)]
  if (before?.look === look) return
  clearTimeout(before?.timer)
  button.ariaDisabled = "true"
  seen.set(button, { look, timer: window.setTimeout(() => (button.ariaDisabled = null), settleMillis) })
}

export const guardWrites = (): void => {
  let frame = 0
  const inspectAll = () => {
    frame ||= requestAnimationFrame(() => {
      frame = 0
      document.querySelectorAll<HTMLButtonElement>("[data-writes]").forEach(inspect)
    })
  }
  const changes = { subtree: true, childList: true, attributes: true, characterData: true }
  new MutationObserver(inspectAll).observe(document.body, changes)
  addEventListener("resize", inspectAll)

  let clickedAt = -Infinity
  const onClick = (event: MouseEvent) => {
    const isSecond = event.timeStamp - clickedAt < settleMillis
    clickedAt = event.timeStamp
    const button = event.target instanceof Element && event.target.closest<HTMLButtonElement>("[data-writes]")
    // Enter in a form's field comes as a click too, and means that form wherever its button is, unless it is a second one.
    if (!button || (event.detail === 0 && button.type === "submit" && !isSecond)) return
    inspect(button)
    if (!button.ariaDisabled) return
    event.preventDefault()
    event.stopPropagation()
    if (!isSecond) announce("That button had only just come there, so nothing was sent.")
  }
  addEventListener("click", onClick, true)
  addEventListener("input", () => (clickedAt = -Infinity), true)

  // A key that is held down would open a dialog, and then submit it.
  const onKey = (event: KeyboardEvent) =>
    event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement) && event.preventDefault()
  addEventListener("keydown", onKey, true)
}
