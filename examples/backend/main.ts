import { Model, Worker } from "@effect-swarm/core"
import { Models } from "@effect-swarm/models"
import { ScriptedModel } from "@effect-swarm/testing"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import * as HttpServer from "@effect/platform/HttpServer"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { createServer } from "node:http"
import { DatabaseLive } from "./database.ts"
import { ApiLive } from "./http.ts"
import { Support } from "./swarm.ts"
import { Tickets } from "./tickets.ts"

const offline = ScriptedModel.layer(({ messages: [first] }) => ({
  text: `We are looking into it: ${first?.role === "user" ? Model.textOf(first.content) : ""}`,
  latency: "1 second"
}))

const ModelLive = Layer.unwrapEffect(
  Effect.map(Config.option(Config.string("MODEL")), Option.match({ onNone: () => offline, onSome: Models.layer }))
)

const ServerLive = HttpApiBuilder.serve().pipe(
  HttpServer.withLogAddress,
  Layer.provide(ApiLive),
  Layer.provide(
    NodeHttpServer.layerConfig(createServer, {
      host: Config.succeed("127.0.0.1"),
      port: Config.withDefault(Config.integer("PORT"), 3000)
    })
  )
)

// The worker drives the enqueued runs, also those that an earlier process left unfinished.
Layer.merge(ServerLive, Worker.layer(Support)).pipe(
  Layer.provide(Support.layer),
  Layer.provide([Tickets.Default, ModelLive]),
  Layer.provide(DatabaseLive),
  Layer.launch,
  NodeRuntime.runMain
)
