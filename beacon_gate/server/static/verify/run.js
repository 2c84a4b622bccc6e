// Verifying a run's evidence, as `beacon_gate.verify.verify_run` does.

import { checkAssessment, checkOpening } from "./assessment.js";
import { base64url } from "../site/encodings.js";
import { sha256, utf8 } from "./bytes.js";
import { hexDigest, isSameJson, jcsDigest } from "./canonical.js";
import { Checklist } from "./checklist.js";
import { demand, Uncheckable } from "./faults.js";
import { parseJws } from "./jws.js";
import { trustedKey } from "./keys.js";
import { placeInLog } from "./log.js";
import { hasExactly, without } from "./shapes.js";
import { replay } from "./workflow.js";

const EVENT_MEMBERS = ["run_id", "seq", "type", "at_ms", "data", "prev_hash", "hash"];

export async function verifyRun(bundle, trust) {
  const list = new Checklist();
  let seal, key, assessment, history, answers;

  await list.make("signer", () => {
    seal = parseJws(bundle.seal, "BEACON-GATE-SEAL-v1", "The seal");
    key = trustedKey(trust, (each) => each.thumbprint === seal.kid);
    return `It names the trusted key ${key.thumbprint}.`;
  });
  await list.make("seal", async () => {
    assessment = await seal.open(key);
    demand(isSameJson(bundle.assessment, assessment), "The assessment shown is not the one that was sealed.");
    return "That key signed exactly this assessment.";
  });
  await list.make("chain", async () => {
    await checkChain(bundle.events, assessment);
    return `The ${bundle.events.length} events form one unbroken chain, with the count and root that were sealed.`;
  });
  await list.make("workflow", async () => {
    history = await replay(bundle.events);
    return "Each event is a step that was open at that point.";
  });
  await list.make("score", () => {
    checkAssessment(assessment, history);
    return "The events give this assessment again.";
  });
  await list.make("answers", async () => {
    if (!list.hasPassed("score")) throw new Uncheckable("The assessment was not made again.");
    if (assessment.task.withheld && !("opening" in bundle)) {
      throw new Uncheckable("Their key is withheld. Once the study closes, the run's evidence has the opening.");
    }
    answers = assessment.task.checks ?? (await checkOpening(bundle.opening, assessment, history));
    return `They were scored again, ${assessment.task.withheld ? "by the key that the seal commits to" : "from the task"}.`;
  });
  await list.make("log", async () => {
    if (!("inclusion" in bundle)) throw new Uncheckable("The evidence has no proof from the log. Download it again.");
    const place = await placeInLog(bundle.inclusion, await sealLeaf(bundle), trust);
    if (place === null) throw new Uncheckable("No trusted key signed its checkpoint. The trust file may be too old.");
    return place;
  });
  return { checks: list.checks, facts: list.hasPassed("score") && !list.hasFailed ? factsOf(assessment, answers) : [] };
}

async function checkChain(events, sealed) {
  demand(Array.isArray(events) && events.length, "There are no events.");
  let previous = "genesis";
  for (const [index, event] of events.entries()) {
    const seq = index + 1;
    demand(hasExactly(event, EVENT_MEMBERS), `Event ${seq} does not have exactly the members of an event.`);
    const belongs = event.run_id === sealed.run_id && event.seq === seq && event.prev_hash === previous;
    demand(belongs, `The event at position ${seq} does not belong there.`);
    previous = await hexDigest(without(event, "hash"));
    demand(event.hash === previous, `Event ${seq} does not match its hash.`);
  }
  const isSealed = events.length === sealed.event_count && previous === sealed.events_root;
  demand(isSealed, "These are not the events that were sealed: the count or root differs.");
}

async function sealLeaf({ seal, events }) {
  const { study_id, participant = "", cohort = "" } = events[0].data;
  const commitment = base64url(await sha256(utf8(seal)));
  const tag = await jcsDigest({ owner: await jcsDigest({ participant }), cohort, commitment });
  return { kind: "run.sealed", study_id, commitment, tag };
}

function factsOf({ run_id, study_id, declared_mode, action, attribution }, answers) {
  const marks = answers && Object.values(answers);
  const claim =
    attribution.verdict === "ATTESTED" ? `: the issuer ${attribution.issuer} claims ${attribution.claim}` : "";
  return [
    ["Run", run_id],
    ["Study", study_id],
    ["Answers", marks ? `${marks.filter(Boolean).length} of ${marks.length} right` : "withheld"],
    ["Action", action.committed ? "committed" : `${action.decision.replace("_", " ")}, and not committed`],
    ["Declared mode", declared_mode],
    ["Attribution", attribution.verdict + claim],
  ];
}
