import { type ReactNode, useId, useRef, useState } from "react"
import { createPortal } from "react-dom"
import { Button, type Look, type Obstructed } from "./Button.tsx"
import { Form, type FormProps } from "./Form.tsx"

const Modal = (props: { title: string; onClose: () => void; children: (close: () => void) => ReactNode }) => {
  const id = useId()
  const element = useRef<HTMLDialogElement>(null)
  const [show] = useState(() => (dialog: HTMLDialogElement | null) => {
    element.current = dialog
    dialog?.showModal()
  })
  return createPortal(
    <dialog ref={show} aria-labelledby={id} onClose={props.onClose}>
      <h2 id={id}>{props.title}</h2>
      {props.children(() => element.current?.close())}
    </dialog>,
    document.body
  )
}

interface Opening extends Obstructed {
  readonly opener: Look
  readonly title: string
}

/** A button that opens a dialog. Its content exists only while it is open, and only the person or their act closes it. */
export const Dialog = ({
  children,
  obstacle,
  opener,
  title
}: Opening & { children: (close: () => void) => ReactNode }) => {
  const [isOpen, setOpen] = useState(false)
  return (
    <>
      <Button {...opener} obstacle={obstacle} aria-haspopup="dialog" onClick={() => setOpen(true)} />
      {isOpen && (
        <Modal title={title} onClose={() => setOpen(false)}>
          {children}
        </Modal>
      )}
    </>
  )
}

/** A button that asks for confirmation, or for more, before it sends a request. */
export const Ask = ({ opener, title, ...form }: FormProps & Opening) => (
  <Dialog opener={opener} title={title} obstacle={form.obstacle}>
    {(close) => <Form {...form} close={close} />}
  </Dialog>
)
