// The type checker is the test runner of this folder.
import type * as Layer from "effect/Layer"

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false

export const expectType =
  <Expected>() =>
  <Actual>(actual: Actual, ..._proof: Same<Actual, Expected> extends true ? [] : [never]) =>
    actual

export declare const needs: <L extends Layer.Layer.Any>(layer: L) => Layer.Layer.Context<L>
