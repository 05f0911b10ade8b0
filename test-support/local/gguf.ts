import { GGUFValueType, serializeGgufMetadata } from "@huggingface/gguf"

const { ARRAY, BOOL, FLOAT32, INT32, STRING, UINT32, UINT64 } = GGUFValueType

export const text = (value: string) => ({ type: STRING, value })
export const count = (value: number) => ({ type: UINT32, value })
export const float = (value: number) => ({ type: FLOAT32, value })
export const flag = (value: boolean) => ({ type: BOOL, value })
export const texts = (value: Array<string>) => ({ type: ARRAY, subType: STRING, value })
export const floats = (value: Array<number>) => ({ type: ARRAY, subType: FLOAT32, value })
export const integers = (value: Array<number>) => ({ type: ARRAY, subType: INT32, value })

export interface Tensor {
  /** The length of a row comes first. */
  readonly shape: ReadonlyArray<number>
  readonly values: Float32Array
}

const u32 = (value: number) => Buffer.from(Uint32Array.of(value).buffer)
const u64 = (value: number) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer)
const aligned = (bytes: Uint8Array) => Buffer.concat([bytes], Math.ceil(bytes.length / 32) * 32)

/** A GGUF file of 32-bit tensors. The library writes only the metadata. */
export const gguf = (metadata: Record<string, object>, tensors: Record<string, Tensor>): Buffer => {
  const entries = Object.entries(tensors)
  const all = {
    version: { type: UINT32, value: 3 },
    tensor_count: { type: UINT64, value: BigInt(entries.length) },
    ...metadata
  } as Parameters<typeof serializeGgufMetadata>[0]
  const header: Array<Uint8Array> = [serializeGgufMetadata(all, { alignment: 1 })]
  const data: Array<Buffer> = []
  for (const [name, { shape, values }] of entries) {
    const offset = data.reduce((sum, { length }) => sum + length, 0)
    header.push(u64(name.length), Buffer.from(name), u32(shape.length), ...shape.map(u64), u32(0), u64(offset))
    data.push(aligned(new Uint8Array(values.buffer)))
  }
  return Buffer.concat([aligned(Buffer.concat(header)), ...data])
}
