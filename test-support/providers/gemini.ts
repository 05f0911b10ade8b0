import { checkContents, checkDeclaration, checkOutput, isGemini3, partsOf } from "./geminiRules.ts"
import { turnOf, type View, type Wire } from "./neutral.ts"
import { type Accepted, type Provider, Refusal } from "./provider.ts"
import { callsOf, claimsOf, list, newId, objectIn, piecesOf, sign } from "./wire.ts"

const declarationsOf = (body: Wire) => list(body.tools).flatMap((tool) => list(tool.functionDeclarations))

const filesOf = (holder: Wire) => partsOf(holder, "inlineData").map((file) => file.mimeType)

const resultOf = (result: Wire) => {
  const { content = result.response } = result.response
  return { texts: [typeof content === "string" ? content : JSON.stringify(content)], files: filesOf(result) }
}

const modes: Record<string, View["toolChoice"]> = { NONE: "none", ANY: "required" }

const viewOf = (body: Wire): View => {
  const schema = body.generationConfig?.responseSchema ?? body.generationConfig?.responseJsonSchema
  return {
    system: partsOf(body.systemInstruction, "text").join("\n"),
    tools: declarationsOf(body).map((it) => ({ name: it.name, parameters: it.parameters ?? it.parametersJsonSchema })),
    toolChoice: modes[body.toolConfig?.functionCallingConfig?.mode] ?? "auto",
    output: schema && { schema, isEnforced: true },
    turns: list(body.contents).map((turn) =>
      turnOf(turn.role === "model" ? "assistant" : "user", {
        texts: list(turn.parts).flatMap((part) => (part.text && !part.thought ? [part.text] : [])),
        files: filesOf(turn),
        calls: partsOf(turn, "functionCall").map(({ args = {}, name }) => ({ name, arguments: JSON.stringify(args) })),
        results: partsOf(turn, "functionResponse").map(resultOf)
      })
    ),
    signatures: list(body.contents)
      .flatMap((turn) => partsOf(turn, "thoughtSignature"))
      .filter((signature) => claimsOf("google", signature))
  }
}

const accept = (body: Wire, model: string): Accepted => {
  declarationsOf(body).forEach(checkDeclaration)
  checkOutput(body.generationConfig ?? {}, model, declarationsOf(body).length > 0)
  checkContents(list(body.contents), model)

  const write: Accepted["write"] = (reply, usage) => {
    const { finish = "STOP", reasoning, text } = reply
    // Gemini 3 always signs: a step's first call, or else its last part, which in a stream is an empty text.
    const isSigned = isGemini3(model) || (reasoning && reply.calls?.length)
    const thoughtSignature = isSigned ? sign("google") : undefined
    const calls = callsOf(reply, "", 8).map(({ arguments: json, id, name }, index) => ({
      functionCall: { name, args: objectIn(json) ?? {}, ...(isGemini3(model) && { id }) },
      ...(index === 0 && { thoughtSignature })
    }))
    const showsThoughts = reasoning && body.generationConfig?.thinkingConfig?.includeThoughts
    const thoughts = showsThoughts ? [{ text: reasoning, thought: true }] : []
    const ending = (last = "") =>
      calls.length > 0 ? [...(last ? [{ text: last }] : []), ...calls] : [{ text: last, thoughtSignature }]
    const responseId = newId("", 22)
    const chunk = (parts: Array<object>, finishReason?: string) => ({
      candidates: [{ content: { role: "model", parts }, finishReason, index: 0 }],
      usageMetadata: {
        promptTokenCount: usage.input,
        candidatesTokenCount: usage.output,
        totalTokenCount: usage.input + usage.output
      },
      modelVersion: model,
      responseId
    })
    const reason = finish === "length" ? "MAX_TOKENS" : finish
    const pieces = [...thoughts, ...piecesOf(text).map((piece) => ({ text: piece }))]
    return {
      whole: chunk([...thoughts, ...ending(text)], reason),
      events: [...pieces.map((part) => chunk([part])), chunk(ending(), reason)],
      signature: thoughtSignature
    }
  }
  return { view: viewOf(body), write }
}

export const geminiError = ({ message, status }: Refusal) => ({
  error: { code: status, message, status: status === 404 ? "NOT_FOUND" : "INVALID_ARGUMENT" }
})

/** The Gemini API's generateContent. */
export const gemini = (model: string): Provider => ({
  id: `google:${model}`,
  base: "/v1beta",
  paths: [`/models/${model}:generateContent`, `/models/${model}:streamGenerateContent?alt=sse`],
  keyHeader: "x-goog-api-key",
  badKey: new Refusal("key", "API key not valid. Please pass a valid API key."),
  errorOf: geminiError,
  accept: ({ body }) => accept(body, model)
})
