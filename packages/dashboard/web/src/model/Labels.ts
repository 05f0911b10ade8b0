import type { Labels } from "../../../src/contract/Encodings.ts"

/** Reads `name=value`. The first equals sign ends the name. */
export const labelIn = (text: string): readonly [name: string, value: string] => {
  const [, name, value] = /^([^=]+)=(.*)$/.exec(text.trim()) ?? []
  if (name === undefined || value === undefined)
    throw new Error(`Write a label as name=value, such as customer=c-17. ${JSON.stringify(text)} is not.`)
  return [name.trim(), value.trim()]
}

/** One on each line. */
export const labelsIn = (text: string): Labels =>
  Object.fromEntries(text.split("\n").flatMap((line) => (line.trim() === "" ? [] : [labelIn(line)])))
