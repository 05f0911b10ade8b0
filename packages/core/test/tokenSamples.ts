import { createHash } from "node:crypto"
import { readFileSync } from "node:fs"

/** The same bytes for the same seed. */
export const noise = (seed: string, length: number) =>
  createHash("shake256", { outputLength: length }).update(seed).digest()

const file = (path: string) => readFileSync(new URL(`../../../${path}`, import.meta.url), "utf8").slice(0, 20_000)

export const uuid = (seed: string) =>
  noise(seed, 16)
    .toString("hex")
    .replace(/(.{8})(.{4}).(.{3}).(.{3})/, "$1-$2-4$3-a$4-")

/** What programs write. */
export const generated = (seed: string): Record<string, string> => {
  const rows = <A>(make: (key: string, n: number) => A) =>
    Array.from({ length: 100 }, (_, index) => make(`${seed}${index}`, noise(`${index}${seed}`, 4).readUInt32BE()))
  const lines = (make: (key: string, n: number) => string) => rows(make).join("\n")
  const spelt = (key: string, length: number, alphabet: string) =>
    Array.from(noise(key, length), (byte) => alphabet[byte % alphabet.length]).join("")
  const word = (n: number) => ["orders", "customer", "invoice", "pending", "Lisbon", "warehouse", "refund"][n % 7]
  const time = (n: number) => new Date(1.7e12 + n).toISOString()
  const records = rows((_, n) => ({
    id: n % 9973,
    name: `${word(n)} ${word(n >>> 3)}`,
    active: n % 2 === 0,
    tags: [word(n >>> 6), word(n >>> 9)],
    address: { city: word(n >>> 12), floor: null }
  }))
  return {
    "compact JSON": JSON.stringify(records),
    "pretty JSON": JSON.stringify(records, null, 2),
    "JSON with tabs": JSON.stringify(records, null, "\t"),
    "JSON in JSON": JSON.stringify({ body: JSON.stringify(records, null, 1) }),
    UUIDs: JSON.stringify(rows((key) => ({ id: uuid(key) }))),
    "UUIDs in capitals": lines((key) => uuid(key).toUpperCase()),
    hashes: JSON.stringify(rows((key) => noise(key, 32).toString("hex"))),
    "ids in lower case": lines((key) => spelt(key, 24, "abcdefghijklmnopqrstuvwxyz")),
    "ids in capitals": lines((key) => spelt(key, 26, "0123456789ABCDEFGHJKMNPQRSTVWXYZ")),
    decimals: JSON.stringify(rows((_, n) => [n / 7e8, -n / 3e11, n])),
    "small numbers": lines((key) => Array.from(noise(key, 12), (byte) => byte % 12).join(" ")),
    "a hex dump": lines((key) => noise(key, 16).toString("hex").replace(/../g, "$& ")),
    CSV: lines((_, n) => [n % 1000, word(n), time(n).slice(0, 10), (n / 1e7).toFixed(2), "", n % 2].join()),
    "a padded table": lines(
      (_, n) => `| ${word(n)?.padEnd(30)} | ${String(n % 999).padStart(12)} |\r\n|${"-".repeat(47)}|`
    ),
    "sparse CSV": lines((_, n) => `${word(n)}${",".repeat(n % 13)}${n % 99}${",".repeat(n % 9)}`),
    "nested JSON": lines((_, n) => `${'{"a":'.repeat(n % 9)}[[[${n % 99}]]]${"}".repeat(n % 9)}`),
    "words run together": lines((_, n) =>
      [1, 3, 5, 7, 9, 11]
        .map((shift) => word(n >>> shift))
        .join("")
        .toLowerCase()
    ),
    XML: lines((_, n) => `  <item id="${n % 500}"><name>${word(n)}</name><paid>${n % 2 === 0}</paid></item>`),
    base64: noise(seed, 6000).toString("base64"),
    "base64 of text": btoa(JSON.stringify(records)),
    URLs: lines(
      (key, n) =>
        `https://shop.example.com/${word(n)}/${n % 9999}?q=${encodeURIComponent(`${word(n >>> 4)} é/`)}&s=${noise(key, 9).toString("base64url")}`
    ),
    logs: lines(
      (key, n) =>
        `${time(n)} ${n % 5 ? "INFO " : "ERROR"} [worker-${n % 8}] GET /v1/${word(n)} took ${n % 900}ms trace=${noise(key, 8).toString("hex")}`
    ),
    "coloured logs": lines((_, n) => `\u001b[32m✓\u001b[39m ${word(n)} \u001b[2m(${n % 90} tests)\u001b[22m`),
    "a tree of files": lines((_, n) => `${"│   ".repeat(n % 4)}├── ${word(n)}.ts`),
    punctuation: lines((key) => spelt(key, 30, "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")),
    DNA: lines((key) => spelt(key, 60, "ACGT")),
    "escaped Chinese": lines((key) =>
      Array.from(noise(key, 8), (byte) => `\\u${(0x4e00 + byte * 79).toString(16)}`).join("")
    ),
    "bytes read as text": new TextDecoder().decode(noise(seed, 4000)),
    "any emoji": lines((key) => String.fromCodePoint(...Array.from(noise(key, 5), (byte) => 0x1f400 + byte)))
  }
}

export const files = {
  Markdown: file("README.md"),
  "Markdown tables": file("docs/events.md"),
  TypeScript: file("packages/core/src/agent/Loop.ts"),
  "code without spaces": file("packages/core/src/values/Codec.ts").replace(/\s*([^\w\s])\s*/g, "$1"),
  "a lock file": file("package-lock.json")
}

export const written = {
  English:
    "The ferry left an hour late, and by the time we reached the island the last bus had gone. A woman who ran the shop by the harbour said that we could leave our bags with her and walk, since it was only three miles. We set off along the coast road in the rain, and were glad of it when the clouds lifted and we saw the whole bay below us.",
  "formal English":
    "Notwithstanding the preceding paragraph, the administration acknowledges that international environmental regulations substantially influence manufacturing requirements. Representatives recommended establishing independent organizations responsible for investigating technological developments and communicating their conclusions to participating governments.",
  German:
    "Die Fähre legte mit einer Stunde Verspätung ab, und als wir die Insel erreichten, war der letzte Bus schon weg. Die Besitzerin des Ladens am Hafen sagte, wir könnten unser Gepäck bei ihr lassen und zu Fuß gehen, denn es seien nur fünf Kilometer.",
  Spanish:
    "El barco salió con una hora de retraso y, cuando llegamos a la isla, el último autobús ya se había ido. La dueña de la tienda del puerto nos dijo que podíamos dejar las maletas con ella e ir andando, porque solo eran cinco kilómetros.",
  Polish:
    "Prom odpłynął z godzinnym opóźnieniem, a kiedy dotarliśmy na wyspę, ostatni autobus już odjechał. Właścicielka sklepu w porcie powiedziała, że możemy zostawić u niej bagaże i pójść pieszo, bo to tylko pięć kilometrów.",
  Vietnamese:
    "Chuyến phà khởi hành muộn một tiếng, và khi chúng tôi đến đảo thì chuyến xe buýt cuối cùng đã đi mất. Bà chủ cửa hàng ở bến cảng nói rằng chúng tôi có thể gửi hành lý lại rồi đi bộ, vì chỉ có năm cây số.",
  Chinese:
    "渡轮晚开了一个小时，等我们到岛上的时候，最后一班公共汽车已经走了。港口商店的老板娘说，我们可以把行李放在她那里，然后步行过去，因为只有五公里。我们冒着雨沿着海边的公路出发，后来云散了，整个海湾都出现在我们脚下。",
  "formal Chinese":
    "随着信息技术的不断发展，越来越多的企业开始使用人工智能来提高生产效率和服务质量。有关部门表示，今年将进一步完善相关政策，加强数据安全管理，支持中小企业进行技术创新，推动经济社会持续健康发展。",
  "traditional Chinese":
    "渡輪晚開了一個小時，等我們到島上的時候，最後一班公車已經走了。港口商店的老闆娘說，我們可以把行李放在她那裡，然後步行過去，因為只有五公里。我們冒著雨沿著海邊的公路出發，後來雲散了，整個海灣都出現在我們腳下。",
  "Chinese with rare characters": "臺灣的鬱金香與蘭嶼的飛魚祭聞名遐邇，遊客絡繹不絕。",
  "classical Chinese":
    "蒹葭蒼蒼，白露為霜。所謂伊人，在水一方。溯洄從之，道阻且長。關關雎鳩，在河之洲。窈窕淑女，君子好逑。",
  Japanese:
    "フェリーは一時間遅れて出発し、島に着いたときには最終バスはもう出た後でした。港の店の女性が、五キロしかないのだから荷物を預けて歩いていけばいいと言ってくれました。私たちは雨の中、海沿いの道を歩き始めました。",
  Korean:
    "배가 한 시간 늦게 출발해서 섬에 도착했을 때는 마지막 버스가 이미 떠난 뒤였습니다. 항구에서 가게를 하는 아주머니가 오 킬로미터밖에 안 되니 짐을 맡기고 걸어가라고 했습니다. 우리는 비를 맞으며 해안 도로를 따라 걷기 시작했습니다.",
  Russian:
    "Паром отошёл с опозданием на час, и когда мы добрались до острова, последний автобус уже ушёл. Хозяйка магазина в порту сказала, что мы можем оставить вещи у неё и пойти пешком, потому что идти всего пять километров.",
  "formal Russian":
    "Правительство рассматривает возможность дальнейшего развития системы государственного управления. По словам представителей министерства, использование современных информационных технологий позволит значительно повысить качество обслуживания населения.",
  Arabic:
    "غادرت العبارة متأخرة ساعة كاملة، وعندما وصلنا إلى الجزيرة كانت الحافلة الأخيرة قد ذهبت. قالت صاحبة المتجر في الميناء إنه يمكننا أن نترك حقائبنا عندها ونذهب سيرا على الأقدام، لأن المسافة خمسة كيلومترات فقط.",
  Hindi:
    "नाव एक घंटे देर से चली, और जब हम द्वीप पर पहुँचे तो आख़िरी बस जा चुकी थी। बंदरगाह पर दुकान चलाने वाली महिला ने कहा कि हम अपना सामान उसके पास छोड़कर पैदल जा सकते हैं, क्योंकि रास्ता केवल पाँच किलोमीटर का है।",
  Thai: "เรือข้ามฟากออกช้าไปหนึ่งชั่วโมง และเมื่อเราไปถึงเกาะ รถโดยสารเที่ยวสุดท้ายก็ออกไปแล้ว เจ้าของร้านที่ท่าเรือบอกว่าเราฝากกระเป๋าไว้กับเธอแล้วเดินไปก็ได้ เพราะระยะทางแค่ห้ากิโลเมตรเท่านั้น",
  emoji: "🎉🎉 😀😂 👍🏽 ❤️ 👨‍👩‍👧‍👦 🇳🇴🇯🇵 🚀✨ ✅ 🔥 🙏 🥳🧪 ⚠️ 🏳️‍🌈 🤔",
  "a chat": "omg yes!! 🎉 see u at 8 😀 don't forget the cake 🎂👍 I’ll bring “the good” plates — promise ❤️",
  mathematics: "∀ε > 0 ∃δ > 0: |x − a| < δ ⇒ |f(x) − f(a)| ≤ ε, and ∑ᵢ αᵢ² ≈ ∫₀^∞ g(t) dt ≠ π × √2 for x ∈ ℝ"
}
