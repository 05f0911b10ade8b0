import { Moon, Sun } from "lucide-react"
import { useLayoutEffect, useState } from "react"
import { Button } from "./Button.tsx"

const name = "effect-swarm theme"

/** The page follows the system's theme until the user picks one. */
export const ThemeSwitch = () => {
  const [chosen, setChosen] = useState(() => localStorage.getItem(name) ?? "")
  useLayoutEffect(() => void (document.documentElement.style.colorScheme = chosen), [chosen])
  const isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches
  const other = isDark ? "light" : "dark"
  const choose = () => {
    localStorage.setItem(name, other)
    setChosen(other)
  }
  return <Button look="icon" icon={isDark ? Sun : Moon} label={`Switch to the ${other} theme`} onClick={choose} />
}
