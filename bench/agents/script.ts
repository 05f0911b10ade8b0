/** What the model server and the samples agree on. */

export const modelName = "bench-model"

export const toolName = "look_up"

/** Every reply says these 50 pieces, and a stream sends each as an event. */
export const pieces = Array.from({ length: 50 }, (_, index) => `${index === 0 ? "Word" : " word"}${index}`)

export const answer = pieces.join("")

export const recordLength = 2048

/** How the tool's result starts, by which the server knows that it answers the right call. */
export const recordStart = (id: number): string => `Record ${id}: `

export const promptFor = (steps: number): string => `${steps} records are to be looked up, one at a time.`

export const stepsIn = (prompt: string): number => Number.parseInt(prompt)
