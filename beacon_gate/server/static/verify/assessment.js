// Making a run's assessment again. A scorer never changes under its name, since old seals must still verify.

import { demandSameResult, isSameJson, jcsDigest } from "./canonical.js";
import { demand, Uncheckable } from "./faults.js";
import { demandShape, isCount, isFlag, isObject, isPresent, isText, listOf, objectWith, without } from "./shapes.js";
import { secondsOf } from "./workflow.js";

const [RECORDS, ITEMS] = ["records/1", "items/1"];
const RECORDS_TASK = {
  records: listOf(objectWith({ id: isText, group: isText, active: isFlag, value: isCount })),
  criteria: objectWith({ group: isText, min_value: isCount }),
};
const QUESTIONS = listOf(objectWith({ id: isText, type: isText }));
const isIds = listOf(isText);
const isAnswer = (value) => isText(value) || Number.isSafeInteger(value) || isIds(value);

export function checkAssessment(sealed, { dataOf, last }) {
  if (![RECORDS, ITEMS].includes(sealed.scorer)) {
    throw new Uncheckable("This page does not know the run's scorer. A newer `beacon-gate verify` may.");
  }
  const { "run.created": created, "run.started": started, "answers.submitted": submission } = dataOf;
  demand(submission, "No answers were submitted.");
  demandShape(started.task, { kind: isText }, "The task");
  demandShape(sealed, { task: isObject, attribution: objectWith({ reasons: isPresent }) }, "The assessment");
  const isRecords = started.task.kind === "records";
  const again = {
    study_id: created.study_id,
    plan_digest: created.plan_digest,
    policy_id: created.policy_id,
    declared_mode: created.declared_mode,
    scorer: isRecords ? RECORDS : ITEMS,
    task: isRecords ? scoreRecords(started.task, submission) : withheld(sealed.task),
    action: { decision: decisionOf(dataOf), committed: "action.committed" in dataOf },
    // The reasons explain the verdict in words; they are sealed, but are not a result.
    attribution: { ...attributionOf(dataOf["attestation.accepted"]), reasons: sealed.attribution.reasons },
    sealed_at: secondsOf(last),
  };
  demandSameResult(sealed, "plan_digest" in sealed ? again : without(again, "plan_digest"), "events");
}

/** Which answers were right, by the key that `opening` shows. */
export async function checkOpening(opening, sealed, { dataOf }) {
  demand((await jcsDigest(opening)) === sealed.task.commitment, "The opening is not the one that the seal commits to.");
  const { "run.started": started, "answers.submitted": submission } = dataOf;
  demandShape(opening, { key: isObject }, "The opening");
  demandShape(started, { questions: QUESTIONS }, "The task");
  demandShape(submission, { answers: isObject }, "The submission");
  const checks = marks(started.questions, submission.answers, opening.key);
  demand(isSameJson(opening.checks, checks), "The answers and the opened key give other checks.");
  return checks;
}

function scoreRecords(task, submission) {
  demandShape(task, RECORDS_TASK, "The task");
  demandShape(submission, { answer_ids: isIds, answers: isObject }, "The submission");
  const { records, criteria } = task;
  const ids = (some) => some.map((record) => record.id);
  const inGroup = records.filter((record) => record.group === criteria.group);
  const matching = inGroup.filter((record) => record.active && record.value >= criteria.min_value);
  const key = {
    answer_ids: ids(matching),
    q1: records.filter((record) => record.active).length,
    q2: matching.reduce((sum, record) => sum + record.value, 0),
    q3: ids(records.toSorted((one, other) => other.value - one.value).slice(0, 3)),
    q4: ids(inGroup.filter((record) => !record.active)),
  };
  const questions = Object.keys(key).map((id) => ({ id, type: ["answer_ids", "q4"].includes(id) ? "id_set" : null }));
  const checks = marks(questions, { answer_ids: submission.answer_ids, ...submission.answers }, key);
  return { correct: Object.values(checks).every(Boolean), checks };
}

function marks(questions, answers, key) {
  function isRight({ id, type }) {
    const both = [answers[id], key[id]];
    demand(both.every(type === "id_set" ? isIds : isAnswer), "An answer, or its key, is missing or malformed.");
    return isSameJson(...(type === "id_set" ? both.map((each) => each.toSorted()) : both));
  }
  return Object.fromEntries(questions.map((question) => [question.id, isRight(question)]));
}

function withheld(result) {
  demandShape(result, { commitment: isText }, "The sealed result");
  return { withheld: true, commitment: result.commitment };
}

/** No permit is denied once one could be issued, so an issued one is the later. */
function decisionOf(dataOf) {
  if ("permit.issued" in dataOf) return "allowed";
  return "permit.denied" in dataOf ? "denied" : "not_requested";
}

function attributionOf(attestation) {
  return attestation
    ? { verdict: "ATTESTED", issuer: attestation.issuer, claim: attestation.claim }
    : { verdict: "UNDETERMINED" };
}
