import { once } from "node:events"
import { createServer, request as forward } from "node:http"
import type { AddressInfo } from "node:net"
import { buffer } from "node:stream/consumers"
import type { TestContext } from "vitest"

/** `hide` answers 404, and `hold` never answers. */
type Rule = (request: { readonly url: string; readonly body: Buffer }) => "pass" | "hide" | "hold"

/** A proxy in front of a model's server, for one test. */
export const proxyTo = async (
  { onTestFinished }: Pick<TestContext, "onTestFinished">,
  { baseURL }: { readonly baseURL: string },
  rule: Rule
): Promise<{ readonly baseURL: string }> => {
  const proxy = createServer(async (request, response) => {
    const { headers, method, url = "" } = request
    const body = await buffer(request).catch(() => undefined)
    const verdict = body && rule({ url, body })
    if (verdict === "hide") response.writeHead(404).end()
    if (verdict !== "pass") return
    forward(new URL(url, baseURL), { method, headers, agent: false })
      .on("response", (reply) => reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers)))
      .on("error", () => response.destroy())
      .end(body)
  })
  await once(proxy.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => void proxy.close())
  return { baseURL: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/v1` }
}
