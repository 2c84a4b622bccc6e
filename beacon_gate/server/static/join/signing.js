// The key, and the two things that it signs: a challenge, and a request in the Gate's profile of RFC 9421.

import { base64, base64url } from "../site/encodings.js";
import { digestOf, randomName, sha256, utf8 } from "./bytes.js";

const SIGNATURE_LIFE = 60;
// Our reading of the Gate's clock may be off in either direction, so a signature's life begins this much earlier.
const BACKDATING = 20;

/** No script can read the private half, this one included. Throws where the browser has no Ed25519. */
export async function newKey() {
  const { privateKey, publicKey } = await crypto.subtle.generateKey("Ed25519", false, ["sign", "verify"]);
  const jwk = { kty: "OKP", crv: "Ed25519", x: base64url(await crypto.subtle.exportKey("raw", publicKey)) };
  return { privateKey, jwk, thumbprint: await digestOf(jwk) };
}

/** A compact JWS of the challenge. */
export async function proofOf(key, challenge, typ) {
  const signed = [{ alg: "EdDSA", typ }, challenge].map((part) => base64url(utf8(JSON.stringify(part)))).join(".");
  return `${signed}.${base64url(await sign(key, signed))}`;
}

/** The headers of one attempt at a request. A GET has no `body`. */
export async function signedHeaders(key, { method, url, body, idempotencyKey }, token, now) {
  const headers = { authorization: `Bearer ${token}` };
  if (method === "POST") {
    headers["content-digest"] = `sha-256=:${base64(await sha256(body))}:`;
    headers["content-type"] = "application/json";
    headers["idempotency-key"] = idempotencyKey;
  }
  const covered = Object.entries({ "@method": method, "@target-uri": url, ...headers });
  const created = Math.floor(now) - BACKDATING;
  const parameters = [
    `(${covered.map(([name]) => `"${name}"`).join(" ")})`,
    `created=${created}`,
    `expires=${created + SIGNATURE_LIFE}`,
    `nonce="${randomName()}"`,
    `keyid="${key.thumbprint}"`,
    'alg="ed25519"',
  ].join(";");
  const base = [...covered, ["@signature-params", parameters]].map(([name, value]) => `"${name}": ${value}`).join("\n");
  return { ...headers, "signature-input": `gate=${parameters}`, signature: `gate=:${base64(await sign(key, base))}:` };
}

function sign(key, text) {
  return crypto.subtle.sign("Ed25519", key.privateKey, utf8(text));
}
