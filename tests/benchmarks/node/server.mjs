// The Node baseline: the same signature check and writes as the stock one, a commit for each request.
import assert from "node:assert/strict";
import { createHash, createPublicKey, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import Database from "better-sqlite3";
import { createVerifier, httpbis } from "http-message-signatures";

const [port, origin, folder] = process.argv.slice(2);
const sha256 = (bytes, encoding) => createHash("sha256").update(bytes).digest(encoding);

const sessions = JSON.parse(readFileSync(`${folder}/sessions.json`));
for (const session of Object.values(sessions)) {
  const verify = createVerifier(createPublicKey({ key: session.jwk, format: "jwk" }), "ed25519");
  session.key = { id: session.keyid, algs: ["ed25519"], verify };
}

const db = new Database(`${folder}/node.sqlite3`);
db.exec(readFileSync(new URL("../baseline.sql", import.meta.url), "utf8"));
const inserts = [
  "INSERT INTO nonces VALUES (?, ?, ?)",
  "INSERT INTO runs VALUES (?, ?, ?, ?)",
  "INSERT INTO events VALUES (?, ?, ?, ?)",
  "INSERT INTO replies VALUES (?, ?, ?)",
].map((sql) => db.prepare(sql));
const store = db.transaction((...rows) => rows.forEach((row, at) => inserts[at].run(row)));

async function createRun({ method, url, headers }, body) {
  const { key, actor_id } = sessions[headers.authorization];
  let nonce;
  const keyLookup = async (parameters) => {
    nonce = parameters.nonce;
    return parameters.keyid === key.id ? key : null;
  };
  assert.ok(await httpbis.verifyMessage({ keyLookup }, { method, url: origin + url, headers }));
  assert.equal(headers["content-digest"], `sha-256=:${sha256(body, "base64")}:`);
  const { declared_mode, policy_id } = JSON.parse(body);
  const run_id = `run_${randomBytes(16).toString("hex")}`;
  const data = { declared_mode, participant: actor_id, policy_id, salt: randomBytes(32).toString("hex") };
  const event = JSON.stringify({ at_ms: Date.now(), data, prev_hash: "genesis", run_id, seq: 1, type: "run.created" });
  const reply = JSON.stringify({ run_id, status: "created", declared_mode, policy_id });
  store(
    [actor_id, nonce, Math.floor(Date.now() / 1000) + 360],
    [run_id, actor_id, declared_mode, policy_id],
    [run_id, 1, event, sha256(event, "hex")],
    [actor_id, headers["idempotency-key"], reply],
  );
  return reply;
}

createServer((request, response) => {
  const chunks = [];
  const send = (status, body) =>
    response.writeHead(status, { "content-type": "application/json", "content-length": body.length }).end(body);
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () =>
    createRun(request, Buffer.concat(chunks)).then(
      (reply) => send(201, reply),
      () => send(401, "{}"),
    ),
  );
}).listen(port, "127.0.0.1");
