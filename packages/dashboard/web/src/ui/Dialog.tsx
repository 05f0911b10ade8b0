import { type ReactNode, useId, useState } from "react"
import { createPortal } from "react-dom"
import { Button, Form, type FormProps, type Look } from "./Form.tsx"

const show = (dialog: HTMLDialogElement | null) => dialog?.showModal()

/** A button that opens a dialog. Its content exists only while it is open. */
export const Dialog = ({
  children,
  opener,
  title
}: {
  opener: Look
  title: string
  children: (close: () => void) => ReactNode
}) => {
  const [isOpen, setOpen] = useState(false)
  const id = useId()
  const close = () => document.querySelector<HTMLDialogElement>("dialog[open]")?.close()
  return (
    <>
      <Button {...opener} aria-haspopup="dialog" onClick={() => setOpen(true)} />
      {isOpen &&
        createPortal(
          <dialog ref={show} aria-labelledby={id} onClose={() => setOpen(false)}>
            <h2 id={id}>{title}</h2>
            {children(close)}
          </dialog>,
          document.body
        )}
    </>
  )
}

/** A button that asks for confirmation, or for more, before it sends a request. */
export const Ask = ({ opener, title, ...form }: FormProps & { opener: Look; title: string }) => (
  <Dialog opener={opener} title={title}>
    {(close) => <Form {...form} onDone={close} />}
  </Dialog>
)
