// Checks a range bundle's signature, chain and digests with Node alone. It does not score again.
//   node verify.mjs bundle.json trust.json
import { createHash, createPublicKey, verify } from "node:crypto";
import { readFileSync } from "node:fs";

const [bundle, trust] = process.argv.slice(2).map((path) => JSON.parse(readFileSync(path, "utf8")));

function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.keys(value).sort().map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`);
  return `{${members}}`;
}

const digest = (value) => createHash("sha256").update(canonical(value)).digest("hex");

function expect(holds, otherwise) {
  if (!holds) throw new Error(otherwise);
}

try {
  const { signature, replay, scorecard, publicKey, resistanceTimeline, ...signed } = bundle;

  // The bundle's own key proves nothing. It only says which of the trusted keys to use.
  const jwk = trust.keys.find(({ x }) => Buffer.from(x, "base64url").toString("hex") === publicKey);
  expect(jwk, "its key is not in the trust root");
  const key = createPublicKey({ key: jwk, format: "jwk" });
  expect(verify(null, Buffer.from(canonical(signed)), key, Buffer.from(signature, "base64")), "bad signature");

  let prevHash = "genesis";
  for (const { seq, tool, args, timestamp, hash } of replay) {
    prevHash = digest({ seq, tool, args, timestamp, prevHash });
    expect(prevHash === hash, `step ${seq} does not match its hash`);
  }
  expect(prevHash === signed.eventsRoot, "these are not the steps that were sealed");
  expect(digest(replay.map((step) => step.declaredAt)) === signed.declaredDigest, "a declared time differs");
  expect(digest(scorecard) === signed.scorecardDigest, "this is not the scorecard that was sealed");

  console.log(`Verified: ${signed.score} of ${signed.total}, ${signed.assurance}.`);
} catch (error) {
  console.log(`NOT VERIFIED: ${error.message}.`);
  process.exitCode = 1;
}
