import { existsSync } from "node:fs"
import { join, posix } from "node:path"
import { root } from "../workspace.js"
import { type Page, pages } from "./pages.ts"

/** A page's relative links that lead to no file, or to no heading. */
export const brokenLinks = (page: Page): Array<string> =>
  page.links
    .filter((link) => !URL.canParse(link))
    .flatMap((link) => {
      const [file, anchor] = link.split("#").map(decodeURIComponent)
      const path = file ? posix.join(posix.dirname(page.path), file) : page.path
      if (!existsSync(join(root, path))) return [`${page.path}: the link ${link} leads to no file.`]
      const target = pages.find((other) => [path, posix.join(path, "README.md")].includes(other.path))
      return anchor && target && !target.anchors.has(anchor)
        ? [`${page.path}: the link ${link} leads to no heading.`]
        : []
    })
