export const question = "Should the shop's new search run on Postgres, or on Elasticsearch?"

export const options = ["Postgres", "Elasticsearch"]

/** Made up for this example. Each angle points one way or the other, so nobody starts with the whole picture. */
export const evidence = [
  { angle: "cost", favours: "Postgres", text: "Our Postgres has room to spare, and a search cluster is $600 a month." },
  { angle: "quality", favours: "Elasticsearch", text: "In our trial, Elasticsearch coped better with typing errors." },
  { angle: "upkeep", favours: "Postgres", text: "Nobody on call has run Elasticsearch." },
  { angle: "upkeep", favours: "Postgres", text: "A separate index must be kept in step with the catalogue." }
]
