import * as Effect from "effect/Effect"
import { dirname, join } from "node:path"
import { unescape } from "node:querystring"
import * as Folder from "./folder.ts"
import { linksIn } from "./markdown.ts"
import type { LinkCheck } from "./schemas.ts"

/** The path in a link's target. It is empty for a URL, and for an anchor in the same file. */
const pathOf = (target: string) =>
  /^([a-z][a-z\d+.-]*:|\/\/)/i.test(target) ? "" : unescape(target.replace(/[?#].*/s, ""))

/** Checks that the file or folder behind each of a file's relative links exists. */
export const checkLinks = (root: string, file: string): Effect.Effect<LinkCheck> =>
  Effect.gen(function* () {
    // A file that has gone since it was summarised has no links left to break.
    const { size, text } = yield* Effect.orElseSucceed(Folder.readAll(root, file), () => ({ size: 0, text: "" }))
    const links = linksIn(text).filter(({ target }) => pathOf(target) !== "")
    const locate = yield* Effect.cachedFunction((path: string) =>
      // A path from the top starts at the root of a site or a repository, which may lie above the folder.
      path.startsWith("/")
        ? Effect.succeed("outside")
        : Effect.promise(() => Folder.locate(root, join(root, dirname(file), path)))
    )
    const places = yield* Effect.forEach(links, ({ target }) => locate(pathOf(target)))
    const at = (place: string) => links.filter((_, index) => places[index] === place)
    return { size, soundLinks: at("found").length, brokenLinks: at("missing"), uncheckedLinks: at("outside") }
  })
