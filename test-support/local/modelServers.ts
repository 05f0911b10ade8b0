import { spawnSync } from "node:child_process"
import { createHash } from "node:crypto"
import { mkdtemp, rm, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { available, findBinary, freePort, launch, type ServerProcess } from "../servers.ts"
import { tinyModel, type TinyOptions } from "./tinyModel.ts"

/** The name under which each server offers the tiny model. */
export const modelName = "tiny"

export interface ModelServerOptions extends TinyOptions {
  /** In tokens. Default 4,096. */
  readonly window?: number
}

export interface ModelServer {
  /** It ends in `/v1`. */
  readonly baseURL: string
  /** All that the server has logged since it was last ready. */
  readonly log: () => string
  /** Kills the server and its children at once. */
  readonly crash: () => Promise<void>
  /** Kills only its children, one of which runs Ollama's model. */
  readonly crashChildren: () => void
  /** Kills the server if it runs, and starts one on the same port. */
  readonly restart: (options?: ModelServerOptions) => Promise<void>
  /** Ends the server and removes its files. */
  readonly stop: () => Promise<void>
}

export interface ServerKind {
  readonly name: string
  /** Says what is skipped, if the server isn't installed. */
  readonly skips: string | undefined
  /** Whether suites on this server can run. */
  readonly installed: (suites: string) => boolean
  /** Starts a throwaway server with the tiny model, on a free loopback port. */
  readonly start: (options?: ModelServerOptions) => Promise<ModelServer>
}

interface Place {
  readonly binary: string
  readonly folder: string
  readonly port: number
}

type Launcher = (place: Place, options: ModelServerOptions) => Promise<ServerProcess>

const answers = (url: string) =>
  fetch(url).then(
    (response) => response.text().then(() => response.ok),
    () => false
  )

/** Both servers take settings from the environment and the home folder, so neither gets the user's. */
const isolated = (folder: string) => ({ PATH: process.env.PATH, HOME: folder, TMPDIR: folder, OMP_NUM_THREADS: "1" })

const launchLlamaCpp: Launcher = async ({ binary, folder, port }, { window = 4096, ...options }) => {
  const model = join(folder, "tiny.gguf")
  await writeFile(model, tinyModel(options).file)
  const settings = { model, alias: modelName, host: "127.0.0.1", port, "ctx-size": window, parallel: 1, threads: 1 }
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)])
  return launch(binary, [...args, "--jinja", "--offline", "--no-webui"], {
    env: isolated(folder),
    ready: () => answers(`http://127.0.0.1:${port}/health`)
  })
}

const launchOllama: Launcher = async ({ binary, folder, port }, { window = 4096, ...options }) => {
  const api = `http://127.0.0.1:${port}/api`
  const post = async (path: string, body: string | Uint8Array<ArrayBuffer>) => {
    const response = await fetch(`${api}/${path}`, { method: "POST", body })
    const said = await response.text()
    if (!response.ok) throw new Error(`Ollama answered ${response.status} to /api/${path}: ${said}`)
  }
  const env = {
    ...isolated(folder),
    OLLAMA_HOST: `127.0.0.1:${port}`,
    OLLAMA_MODELS: join(folder, "models"),
    OLLAMA_CONTEXT_LENGTH: String(window),
    OLLAMA_NUM_PARALLEL: "1",
    OLLAMA_NO_CLOUD: "1"
  }
  // On SIGTERM it also ends the process that runs its model.
  const server = await launch(binary, ["serve"], { env, exitSignal: "SIGTERM", ready: () => answers(`${api}/version`) })
  try {
    const { file, goTemplate: template } = tinyModel(options)
    const digest = `sha256:${createHash("sha256").update(file).digest("hex")}`
    await post(`blobs/${digest}`, new Uint8Array(file))
    const model = { model: modelName, files: { "tiny.gguf": digest }, template, parameters: { num_thread: 1 } }
    await post("create", JSON.stringify({ ...model, stream: false }))
    return server
  } catch (error) {
    await server.end("SIGTERM")
    throw error
  }
}

const killChildren = ({ child }: ServerProcess) => void spawnSync("pkill", ["-KILL", "-P", String(child.pid)])

/** Ollama's children would outlive it. It is frozen first, so that it neither replaces them nor tells a client. */
const killWithChildren = async (server: ServerProcess) => {
  if (server.child.kill("SIGSTOP")) killChildren(server)
  await server.end("SIGKILL")
}

const start = async (binary: string, launcher: Launcher, options: ModelServerOptions): Promise<ModelServer> => {
  const place = { binary, port: await freePort(), folder: await mkdtemp(join(tmpdir(), "effect-swarm-model-")) }
  let log = ""
  const begin = async (settings: ModelServerOptions) => {
    const started = await launcher(place, settings)
    log = ""
    for (const stream of [started.child.stdout, started.child.stderr]) stream?.on("data", (text) => (log += text))
    return started
  }
  let server = await begin(options)
  return {
    baseURL: `http://127.0.0.1:${place.port}/v1`,
    log: () => log,
    crash: () => killWithChildren(server),
    crashChildren: () => killChildren(server),
    restart: async (settings = options) => {
      await killWithChildren(server)
      server = await begin(settings)
    },
    stop: async () => {
      await killWithChildren(server)
      await rm(place.folder, { recursive: true, force: true, maxRetries: 3 })
    }
  }
}

const kind = (name: string, program: string, variable: string, launcher: Launcher): ServerKind => {
  const binary = process.env[variable] || findBinary(program)
  const remedy = `put ${program} on PATH or in ${variable} (conda-forge and Homebrew have ${name.toLowerCase()})`
  return {
    name,
    skips: binary ? undefined : `the tests on ${name}: ${remedy}`,
    installed: (suites) => available(binary !== undefined, suites, `${remedy}.`),
    start: async (options = {}) => {
      if (binary === undefined) throw new Error(`${name} was not found: ${remedy}.`)
      return start(binary, launcher, options)
    }
  }
}

export const llamaCpp = kind("llama.cpp", "llama-server", "TEST_LLAMA_SERVER_BIN", launchLlamaCpp)

export const ollama = kind("Ollama", "ollama", "TEST_OLLAMA_BIN", launchOllama)

export const modelServers = [llamaCpp, ollama]
