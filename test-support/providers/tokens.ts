import { countTokens } from "gpt-tokenizer/encoding/o200k_base"
import { filesIn, type Reply, textsIn, type View } from "./neutral.ts"

const perTurn = 4
// What Ollama counts for an image, in its server/prompt.go.
const perFile = 768

export const tokensIn = (view: View): number => {
  const calls = view.turns.flatMap((turn) => turn.calls)
  const texts = [view.system, ...textsIn(view), ...[...view.tools, ...calls].map((each) => JSON.stringify(each))]
  return countTokens(texts.join("\n")) + view.turns.length * perTurn + filesIn(view).length * perFile
}

export const tokensOf = ({ calls = [], reasoning = "", text = "" }: Reply): number =>
  1 + countTokens([reasoning, text, ...calls.map((call) => call.name + call.arguments)].join(""))
