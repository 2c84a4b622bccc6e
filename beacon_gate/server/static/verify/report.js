// Showing what was checked. The headline never says more than the checks do.

import { element } from "../site/dom.js";

const TONES = { passed: "pass", failed: "fail", "not made": "warn" };

/** `sources` are pairs of words that say what was checked, and against which keys. */
export function report({ checks, facts }, sources) {
  const heading = element(
    "tr",
    {},
    ["Check", "Result", "Reason"].map((name) => element("th", {}, name)),
  );
  return [
    verdict(checks),
    pairs(sources),
    element("table", { class: "stacking" }, element("thead", {}, heading), element("tbody", {}, checks.map(row))),
    ...(facts.length ? [element("h2", {}, "What was sealed"), pairs(facts)] : []),
  ];
}

export function refusal(reason) {
  return [notice("bad", "Not checked", reason, "For other formats and larger files, use the command below.")];
}

export function notice(tone, headline, ...sentences) {
  const paragraphs = sentences.map((each) => element("p", { class: "anywhere" }, each));
  return element("div", { class: `notice ${tone}` }, element("h2", {}, headline), paragraphs);
}

function verdict(checks) {
  const named = (status) => checks.filter((each) => each.status === status).map((each) => each.name);
  const [passed, failed, notMade] = ["passed", "failed", "not made"].map(named);
  if (failed.length) return notice("bad", "Not verified", `The ${failed[0]} check failed.`);
  if (notMade.length === 0) return notice("good", "Verified", `All ${passed.length} checks passed.`);
  return notice(
    "caution",
    "Partly verified",
    `${passed.length} checks passed and none failed. Not made: ${notMade.join(", ")}.`,
  );
}

function row({ name, status, reason }) {
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, name),
    element("td", { class: `unbroken ${TONES[status]}` }, status),
    element("td", { class: "prose anywhere" }, reason),
  );
}

function pairs(entries) {
  const parts = entries.flatMap(([term, text]) => [
    element("dt", {}, term),
    element("dd", {}, element("bdi", {}, text)),
  ]);
  return element("dl", {}, parts);
}
