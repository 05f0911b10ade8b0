import { StoreError } from "@effect-swarm/core"

/** What the store advises that the command words in its own way. */
export const remedies = {
  migrate: { kind: "migrate", text: "PgStore.migrate, or effect-swarm migrate" },
  migratePrimary: { kind: "migrate-primary", text: "Run PgStore.migrate on the primary." },
  grant: { kind: "grant", text: "Have the database's owner run PgStore.migrate with this role as grantTo." },
  acceptLoss: {
    kind: "accept-loss",
    text: "To accept that, give the layer `durable: false`, or add ?durable=false to the URL."
  }
}

export const refuse = (message: string, ...advised: NonNullable<StoreError["remedies"]>) =>
  new StoreError({ message, remedies: advised, transient: false })
