import type { LucideIcon } from "lucide-react"
import type { ComponentProps } from "react"

export interface Look {
  readonly label: string
  readonly icon?: LucideIcon
  /** `icon` hides the label. */
  readonly look?: "primary" | "danger" | "icon" | "small"
}

export interface Obstructed {
  /** Why it cannot be used now. It keeps its place, so that no other takes it. */
  readonly obstacle?: string | undefined
}

export const Button = ({
  icon: Icon,
  label,
  look,
  obstacle,
  ...rest
}: Look & Obstructed & ComponentProps<"button">) => (
  <button
    type="button"
    className={look ?? "plain"}
    aria-label={label}
    {...(look === "icon" && { title: label })}
    {...rest}
    {...(obstacle !== undefined && { disabled: true, title: obstacle })}
  >
    {Icon && <Icon />}
    {look !== "icon" && <span>{label}</span>}
  </button>
)
