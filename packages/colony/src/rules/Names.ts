const looks = "amber ashen brisk coral dusky fleet gilded hazel ivory jade keen lunar mossy nimble ochre quiet".split(
  " "
)

const insects =
  "ant bee beetle cicada cricket earwig firefly gnat hornet katydid locust mantis mayfly moth wasp weevil".split(" ")

/** A name that follows from a random number below 1, and is not taken. */
export const nameFrom = (dice: number, isTaken: (name: string) => boolean): string => {
  const pick = Math.floor(dice * looks.length * insects.length)
  const base = `${looks[pick % looks.length]}-${insects[Math.floor(pick / looks.length) % insects.length]}`
  let name = base
  for (let count = 2; isTaken(name); count++) name = `${base}-${count}`
  return name
}
