// Canonical JSON (JCS, RFC 8785), and digests of it.

import { base64url, hex } from "../site/encodings.js";
import { sha256, utf8 } from "./bytes.js";
import { demand } from "./faults.js";
import { isObject } from "./shapes.js";

export function jcs(value) {
  if (Array.isArray(value)) return `[${value.map(jcs).join(",")}]`;
  if (isObject(value)) {
    const members = Object.keys(value)
      .sort()
      .map((name) => `${jcs(name)}:${jcs(value[name])}`);
    return `{${members.join(",")}}`;
  }
  const isTooLarge = typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value));
  demand(!isTooLarge, "A number is too large to have a canonical form.");
  return JSON.stringify(value);
}

export const isSameJson = (one, other) => one !== undefined && jcs(one) === jcs(other);
export const jcsDigest = async (value) => base64url(await sha256(utf8(jcs(value))));
export const hexDigest = async (value) => hex(await sha256(utf8(jcs(value))));

/** `again` has the members that `claimed` must have. */
export function demandSameResult(claimed, again, source) {
  const wrong = Object.keys(again).filter((name) => !isSameJson(claimed[name], again[name]));
  demand(wrong.length === 0, `The ${source} give another result for ${wrong.join(", ")}.`);
}
