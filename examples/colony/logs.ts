/** Made up for this example. Each service sees only its own part of the outage. */
export const logs: Readonly<Record<string, ReadonlyArray<string>>> = {
  checkout: ["02:10 INFO 412 orders in the last hour", "02:17 ERROR payments timed out", "02:19 ERROR 96 orders lost"],
  payments: ["02:11 INFO charged card 4111 1111 1111 1111", "02:16 ERROR no database connection is free"],
  database: ["02:05 INFO backup started", "02:14 ERROR the disk is full, so writes are waiting"]
}
