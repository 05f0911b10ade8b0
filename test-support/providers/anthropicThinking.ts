// "Preserved thinking" in the Claude docs, and its table "What counts as an edit".
import { blocksOf, turnsOf } from "./anthropicRules.ts"
import type { Wire } from "./neutral.ts"
import { demand } from "./provider.ts"
import { claimsOf, digest, list, sign } from "./wire.ts"

/** These models always think, and bind each thinking block to all that came before it. */
export const bindsThinking = (model: string): boolean => /fable|(opus|sonnet)-5[.-]5/.test(model)

const unmarked = (block: Wire): Wire => ({
  ...block,
  cache_control: undefined,
  ...(block.type === "tool_result" && { content: blocksOf(block.content).map(unmarked) })
})

const unbound =
  "The block is bound to a different conversation. Remove the block, or set " +
  '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'

/** Checks the thinking blocks that came back. It gives those that the model reads, and a way to sign the next. */
export const readThinking = (body: Wire) => {
  const mayDrop = body.thinking?.block_binding?.prefix_mismatch_behavior === "drop_block"
  const signatures: Array<string> = []
  const dropped: Array<{ type: string; path: string; reason: string }> = []
  let prefix = digest([blocksOf(body.system).map(unmarked), list(body.tools).map(unmarked)])
  let previous: string | undefined

  for (const [turn, { content, role }] of turnsOf(body).entries()) {
    for (const [index, block] of content.entries()) {
      if (block.type !== "thinking") {
        prefix = digest([prefix, role, unmarked(block)])
        continue
      }
      const path = `messages.${turn}.content.${index}`
      const invalid = `${path}: Invalid \`signature\` in \`thinking\` block.`
      const claims = claimsOf("anthropic", block.signature)
      demand(claims?.thinking === digest(block.thinking), "signature", invalid)
      // Blocks may be left out from the start, but not from between others.
      const isInPlace = claims.prefix === prefix && (previous === undefined || claims.previous === previous)
      if (claims.model !== body.model) {
        dropped.push({ type: "thinking_dropped", path, reason: "model_binding_mismatch" })
      } else if (bindsThinking(body.model) && !isInPlace) {
        demand(mayDrop, "bound thinking", `${invalid} ${unbound}`)
        dropped.push({ type: "thinking_dropped", path, reason: "prefix_binding_mismatch" })
      } else {
        signatures.push(block.signature)
        previous = claims.nonce
      }
    }
  }
  const signNext = (thinking: string) =>
    sign("anthropic", { model: body.model, thinking: digest(thinking), prefix, previous })
  return { signatures, dropped, signNext }
}
