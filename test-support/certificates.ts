import { execFileSync } from "node:child_process"
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { available, findBinary } from "./servers.ts"

const binary = findBinary("openssl")

const remedy = "install OpenSSL (apt-get install openssl, or brew install openssl)"

export const opensslSkips = binary ? undefined : `the TLS tests: ${remedy}`

/** Whether `makeCertificates` can work. If not, it throws in CI. */
export const canMakeCertificates = () => available(binary !== undefined, "the TLS tests", remedy)

// Only `openssl ca` takes dates in the past in every version.
const config = `
[req]
distinguished_name = names
[names]
[ca]
default_ca = issuer
[issuer]
database = index
serial = serial
new_certs_dir = .
default_md = sha256
unique_subject = no
policy = policy
[policy]
commonName = supplied
[root]
basicConstraints = critical, CA:true
[localhost]
subjectAltName = DNS:localhost
[address]
subjectAltName = IP:127.0.0.1
`

/**
 * NAME.crt and NAME.key of `ca`, and of what it issued: `localhost`, `expired` (for localhost), `address` (for
 * 127.0.0.1) and `client` (for the user holder). `self` is self-signed, and locked.key is the client's under hunter2.
 */
export const makeCertificates = () => {
  const folder = mkdtempSync(join(tmpdir(), "swarm-certificates-"))
  const path = (name: string) => join(folder, name)
  const openssl = (line: string) => execFileSync("openssl", line.split(" "), { cwd: folder, stdio: "pipe" })
  for (const [name, text] of Object.entries({ config, index: "", serial: "01" })) writeFileSync(path(name), text)

  const issue = (name: string, subject: string, extensions: string, issuer = "ca", until = 2099) => {
    openssl(`ecparam -genkey -name prime256v1 -noout -out ${name}.key`)
    openssl(`req -new -config config -key ${name}.key -subj /CN=${subject} -out request`)
    const signer = `-keyfile ${issuer}.key ${issuer === name ? "-selfsign" : `-cert ${issuer}.crt`}`
    const dates = `-startdate 20200101000000Z -enddate ${until}0101000000Z`
    openssl(
      `ca -batch -notext -config config -extensions ${extensions} ${signer} ${dates} -in request -out ${name}.crt`
    )
  }
  issue("ca", "authority", "root")
  issue("localhost", "server", "localhost")
  issue("expired", "server", "localhost", "ca", 2021)
  issue("address", "server", "address")
  issue("client", "holder", "localhost")
  issue("self", "self", "localhost", "self")
  openssl("pkcs8 -topk8 -v2 aes-128-cbc -in client.key -passout pass:hunter2 -out locked.key")

  const names = readdirSync(folder).filter((name) => /\.(crt|key)$/.test(name))
  return {
    path,
    texts: Object.fromEntries(names.map((name) => [name, readFileSync(path(name), "utf8")])),
    remove: () => rmSync(folder, { recursive: true, force: true })
  }
}
