export const memoize = <Key extends object, A>(make: (key: Key) => A): ((key: Key) => A) => {
  const made = new WeakMap<Key, A>()
  return (key) => {
    let value = made.get(key)
    if (value === undefined) made.set(key, (value = make(key)))
    return value
  }
}
