// A server's keys as the commands that make them, which unlike DUMP suit any version of Redis or Valkey. Values may be
// binary, so each of their bytes is kept as one character.

const readers = {
  string: ["SET", "GET"],
  list: ["RPUSH", "LRANGE", 0, -1],
  set: ["SADD", "SMEMBERS"],
  hash: ["HSET", "HGETALL"],
  zset: ["ZADD", "ZRANGE", 0, -1, "WITHSCORES"]
}

export const dumpRedis = async (redis) => {
  const commandFor = async (key) => {
    const [write, read, ...options] = readers[await redis.type(key)]
    const values = [await redis.callBuffer(read, key, ...options)].flat().map((value) => value.toString("latin1"))
    return [write, key, ...(write === "ZADD" ? values.toReversed() : values)]
  }
  return JSON.stringify(await Promise.all((await redis.keys("*")).map(commandFor)))
}

export const loadRedis = async (redis, dump, prefix) => {
  for (const [write, key, ...values] of JSON.parse(dump))
    await redis.call(write, key.replace("fixture", prefix), ...values.map((value) => Buffer.from(value, "latin1")))
}
