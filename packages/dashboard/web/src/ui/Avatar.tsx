import * as Hash from "effect/Hash"

/** A name's first letter, on a colour that is the same wherever the name appears. */
export const Avatar = ({ name }: { name: string }) => (
  <span
    className="avatar"
    aria-hidden
    style={{ color: `oklch(0.62 0.15 ${(Math.abs(Hash.string(name)) * 47) % 360})` }}
  >
    {/[\p{L}\p{N}]/u.exec(name)?.[0]?.toUpperCase()}
  </span>
)
