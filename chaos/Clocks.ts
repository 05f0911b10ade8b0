/** Milliseconds on a clock that all the processes of a machine share. */
export const now = (): number => Number(process.hrtime.bigint() / 1000n) / 1000

/** The machine's time of day, which is also the store's, whatever `skew` has done. */
export const trueTime = Date.now

export const [behind, ahead] = [-30_000, 3_600_000]

/** Sets this process's time of day off by so many milliseconds. */
export const skew = (millis: number): void => {
  Date.now = () => trueTime() + millis
  globalThis.Date = new Proxy(Date, {
    construct: (target, args, subclass) => Reflect.construct(target, args.length > 0 ? args : [Date.now()], subclass)
  })
}

export const isSkewed = (): boolean => Math.abs(Date.now() - trueTime()) > 1000
