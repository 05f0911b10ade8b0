/** Each service's log during an incident, made up for this example. */
export const logs: Record<string, ReadonlyArray<string>> = {
  checkout: ["INFO release 412 is live", "WARN waited 4.1 s for payments", "WARN waited 0.3 s for stock"],
  payments: ["INFO the card network answered in 90 ms", "WARN waited 3.9 s for database"],
  stock: ["INFO the cache is warm"],
  database: [
    "INFO the backup finished",
    "ERROR migration 88 dropped the index on orders, so every query scans the table"
  ],
  mail: ["ERROR the newsletter bounced"]
}
