import { useMutation } from "@tanstack/react-query"
import type { LucideIcon } from "lucide-react"
import { type ComponentProps, type ReactNode, useId } from "react"
import type { Outcome } from "../../../src/Api.ts"
import { refresh } from "../data/Queries.ts"
import { announce, Problem } from "./Notices.tsx"

/** Sends a request, and gives what to tell the user. */
export type Send<A = void> = (given: A) => Promise<string>

/** What to say of a request that a run's driver may not have weighed yet. */
export const told = (done: string) => (outcome: Outcome) =>
  outcome.status === "queued" ? "Queued. It takes effect when the run's driver reads it." : done

const useSend = <A,>(send: Send<A>) =>
  useMutation({ mutationFn: send, onSuccess: (text) => announce(text), onSettled: () => void refresh() })

export interface Look {
  readonly label: string
  readonly icon?: LucideIcon
  /** `icon` hides the label. */
  readonly look?: "primary" | "danger" | "icon" | "small"
}

export const Button = ({ icon: Icon, label, look, ...rest }: Look & ComponentProps<"button">) => (
  <button
    type="button"
    className={look ?? "plain"}
    aria-label={label}
    {...(look === "icon" && { title: label })}
    {...rest}
  >
    {Icon && <Icon />}
    {look !== "icon" && <span>{label}</span>}
  </button>
)

/** A button that sends a request. */
export const Action = ({ send, ...look }: Look & { send: Send; title?: string }) => {
  const { isPending, mutateAsync } = useSend(send)
  const onClick = () => isPending || mutateAsync().catch((error: Error) => announce(error.message, true))
  return <Button {...look} aria-busy={isPending} onClick={onClick} />
}

export interface Values {
  readonly text: (name: string) => string
  /** Nothing, if the field is blank. */
  readonly filled: (name: string) => string | undefined
  readonly number: (name: string) => number | undefined
  readonly form: HTMLFormElement
}

const valuesOf = (form: HTMLFormElement): Values => {
  const data = new FormData(form)
  const text = (name: string) => String(data.get(name) ?? "")
  const filled = (name: string) => (text(name).trim() === "" ? undefined : text(name))
  return { text, filled, number: (name) => (filled(name) === undefined ? undefined : Number(text(name))), form }
}

export interface FormProps {
  readonly send: Send<Values>
  readonly submit: Look
  readonly children?: ReactNode
}

/** A refusal is shown in the form, which keeps what was typed. */
export const Form = ({ children, onDone, send, submit }: FormProps & { onDone?: () => void }) => {
  const { error, isPending, mutate } = useSend(send)
  return (
    <form
      className="form"
      onSubmit={(event) => {
        event.preventDefault()
        if (!isPending) mutate(valuesOf(event.currentTarget), { onSuccess: () => onDone?.() })
      }}
    >
      {children}
      <Problem error={error} />
      <div className="buttons">
        {onDone && <Button label="Cancel" onClick={onDone} />}
        <Button type="submit" look="primary" {...submit} aria-busy={isPending} />
      </div>
    </form>
  )
}

interface Labelled {
  readonly label: string
  readonly hint?: string | undefined
}

const Field = ({ control, hint, label }: Labelled & { control: (ids: object) => ReactNode }) => {
  const id = useId()
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {control({ id, "aria-describedby": hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  )
}

export const Input = ({ hint, label, ...rest }: Labelled & ComponentProps<"input">) => (
  <Field label={label} hint={hint} control={(ids) => <input autoComplete="off" {...ids} {...rest} />} />
)

export const TextArea = ({ hint, label, ...rest }: Labelled & ComponentProps<"textarea">) => (
  <Field label={label} hint={hint} control={(ids) => <textarea rows={3} {...ids} {...rest} />} />
)

export const JsonArea = (props: Labelled & ComponentProps<"textarea">) => (
  <TextArea className="code" spellCheck={false} rows={6} required {...props} />
)

export const Select = ({ hint, label, ...rest }: Labelled & ComponentProps<"select">) => (
  <Field label={label} hint={hint} control={(ids) => <select {...ids} {...rest} />} />
)
