// Text as bytes, and their digests. A decoder gives null unless the text is the one spelling of its bytes.

import { base64, base64url } from "../site/encodings.js";
import { demand } from "./faults.js";

export function utf8(text) {
  demand(text.isWellFormed(), "A string has a lone surrogate.");
  return new TextEncoder().encode(text);
}

export const fromBase64 = (text) => decoded(text, base64);
export const fromBase64url = (text) => decoded(text, base64url);

/** Of the parts, joined. */
export async function sha256(...parts) {
  const joined = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return new Uint8Array(await crypto.subtle.digest("SHA-256", joined));
}

function decoded(text, encode) {
  try {
    const bytes = Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (each) => each.charCodeAt(0));
    return encode(bytes) === text ? bytes : null;
  } catch {
    return null;
  }
}
