// The protocol's digests and random names.

import { base64url } from "../site/encodings.js";

export const utf8 = (text) => new TextEncoder().encode(text);

export const sha256 = (text) => crypto.subtle.digest("SHA-256", utf8(text));

export const randomName = () => base64url(crypto.getRandomValues(new Uint8Array(32)));

/** The base64url SHA-256 of JCS, for objects whose values are strings or such objects. */
export async function digestOf(object) {
  return base64url(await sha256(canonical(object)));
}

function canonical(value) {
  if (typeof value === "string") return JSON.stringify(value);
  const members = Object.keys(value)
    .sort()
    .map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`);
  return `{${members.join(",")}}`;
}
